from collections.abc import Sequence
from functools import partial
from operator import add
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import TERM
from workers.methods.advantages.slot import AdvantageShaper
from workers.types import TIE_TOLERANCE, Group, Rollout


class BoostedGain(AdvantageShaper):
    """Where a rollout beats its group on one term, that gain counts for more, by its score on another.

    With f the first term's score, f̄ its mean in the group and Z the second's, the advantage rises by
    weight × (f − f̄) × Z where f > f̄. Give it the first term's weight in a summed reward, and leave advantages
    unscaled: that term's part of the advantage is then multiplied by 1 + Z.
    """

    title = "Boost a term's gains"
    paper = "RLMF, arXiv:2606.32032"

    kind: Literal["boosted_gain"] = "boosted_gain"
    term: str = Field(
        "faithfulness", title="Term", description="Whose gains are boosted.", min_length=1, json_schema_extra=TERM
    )
    by: str = Field(
        "self_assessment", title="By the term", description="It may weigh 0.", min_length=1, json_schema_extra=TERM
    )
    weight: float = Field(1.0, title="Weight", description="Usually the first term's own.", ge=0)

    def reads(self) -> tuple[str, ...]:
        return self.term, self.by

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        for group in groups:
            scored = [(one, value) for one in group.rollouts if (value := _score(one, self.term)) is not None]
            mean = fmean([value for _, value in scored] or [0])
            for rollout, value in scored:
                if value - mean <= TIE_TOLERANCE:
                    continue
                boost = self.weight * (value - mean) * (_score(rollout, self.by) or 0)
                rollout.change_advantages(partial(add, boost))


def _score(rollout: Rollout, term: str) -> float | None:
    return rollout.result.terms[term].value if rollout.result and rollout.reward is not None else None
