from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.registry import TERM
from rewards.types import Score

# A staged curriculum writes it into each example that it draws, counting from 1.
STAGE_COLUMN = "curriculum_stage"


class ByStage(DerivedComponent):
    """Another term's score, times a weight that depends on the stage of a staged curriculum.

    Give the other term a weight of 0, so that it counts only through this one. The stage is read from the example's
    `curriculum_stage` column, which the curriculum fills in. Held-out examples have none, and take the last weight, so
    their scores compare across the whole run. So does a stage beyond the list.
    """

    title = "Weighted by stage"

    kind: Literal["by_stage"] = "by_stage"
    term: str = Field(title="Term", description="The name of a term above.", min_length=1, json_schema_extra=TERM)
    weights: tuple[float, ...] = Field(
        (0.5, 1.0), title="Weights", description="One for each stage, in order, such as [0, 1].", min_length=1
    )

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        return [self._weighted(one) for one in batch]

    def _weighted(self, one: Scored) -> Score:
        stage, value = one.example.fields.get(STAGE_COLUMN), one.values[self.term]
        if type(stage) is not int or stage < 1:
            return Score(self.weights[-1] * value, f"{value:.4g} × {self.weights[-1]:g}, the last stage's weight.")
        weight = self.weights[min(stage, len(self.weights)) - 1]
        return Score(weight * value, f"{value:.4g} × {weight:g}, the weight in stage {stage}.")
