"""What the estimators that give each turn its own advantage have in common."""

from __future__ import annotations

import statistics
from abc import abstractmethod
from collections.abc import Sequence

from rewards.context import StepContext
from workers.methods.advantages.slot import AdvantageEstimator
from workers.types import TIE_TOLERANCE, Group, Rollout, Turn

# The policy's turns that take part, in order, each with its reward.
Course = list[tuple[Turn, float]]


class ByTurn(AdvantageEstimator):
    @abstractmethod
    def credit(self, courses: Sequence[Course]) -> None:
        """Sets the advantage of each turn of one group's scored episodes."""

    def assign(self, groups: Sequence[Group], context: StepContext) -> None:
        for group in groups:
            scored = [rollout for rollout in group.rollouts if rollout.reward is not None]
            courses = list(map(_course_of, scored))
            self.credit(courses)
            for rollout, course in zip(scored, courses, strict=True):
                rollout.advantage = statistics.fmean([turn.advantage or 0 for turn, _ in course] or [0])


def _course_of(rollout: Rollout) -> Course:
    """What the reward gives besides the episode's return goes to the last turn."""
    assert rollout.reward is not None
    closing = rollout.reward if rollout.closing_reward is None else rollout.closing_reward + rollout.bonus
    turns = [turn for turn in rollout.replies if any(turn.mask)]
    return [(turn, (turn.reward or 0) + closing * (turn is turns[-1])) for turn in turns]


def spread(values: Sequence[float]) -> float:
    """The sample standard deviation. 0 where they tie, or there are fewer than two."""
    return statistics.stdev(values) if values and max(values) - min(values) > TIE_TOLERANCE else 0.0


def standardised(values: Sequence[float]) -> list[float]:
    deviation, mean = spread(values), statistics.fmean(values or [0])
    return [(value - mean) / deviation if deviation else 0.0 for value in values]
