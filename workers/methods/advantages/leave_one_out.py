from collections.abc import Sequence
from typing import Literal

from rewards.context import StepContext
from workers.methods.advantages.slot import AdvantageEstimator
from workers.types import Group


class LeaveOneOut(AdvantageEstimator):
    """A rollout's reward less the mean of the others in its group, which makes the gradient unbiased."""

    title = "Leave one out"
    paper = "RLOO, arXiv:2402.14740"

    kind: Literal["leave_one_out"] = "leave_one_out"

    def assign(self, groups: Sequence[Group], context: StepContext) -> None:
        for group in (group for group in groups if not group.tied):
            total, others = sum(group.rewards), len(group.rewards) - 1
            for rollout in group.rollouts:
                if rollout.reward is not None:
                    rollout.advantage = rollout.reward - (total - rollout.reward) / others
