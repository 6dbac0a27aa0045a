from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.advantages.slot import AdvantageShaper
from workers.types import Group


class Clamp(AdvantageShaper):
    """Limits the size of an advantage, so that one outlier cannot dominate a step."""

    title = "Clamp"

    kind: Literal["clamp"] = "clamp"
    limit: float = Field(2.0, title="Limit", gt=0)

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        for group in groups:
            for rollout in group.rollouts:
                rollout.change_advantages(self._clamp)

    def _clamp(self, advantage: float) -> float:
        return max(-self.limit, min(self.limit, advantage))
