from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.registry import TERM
from rewards.types import Score


class ZeroPenalty(DerivedComponent):
    """Another term's score, or the mean of several, with a penalty in the place of exactly 0.

    It widens the gap between a reply that is unusable and one that is merely poor. Give the other terms a weight of 0,
    or they count as well.
    """

    title = "Penalty for zero"

    kind: Literal["zero_penalty"] = "zero_penalty"
    terms: tuple[str, ...] = Field(
        title="Terms", description="The names of one or more terms above.", min_length=1, json_schema_extra=TERM
    )
    penalty: float = Field(-1.0, title="Score in the place of 0", description="Any other score is kept.", le=0)

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        means = (fmean(one.values.values()) for one in batch)
        penalised = Score(self.penalty, f"0 becomes {self.penalty:g}.")
        return [Score(mean, f"{mean:.4g} is kept.") if mean else penalised for mean in means]
