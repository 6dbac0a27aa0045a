from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from pydantic import Field

from workers.methods.advantages.turns import ByTurn, Course, standardised
from workers.methods.base import CreditCard


class TurnCredit(ByTurn):
    """Gives each turn its own advantage, from what it earned at once and what followed it.

    With a turn's reward r and its discounted return R = r + γ·R′, each is standardised (z) over the group's episodes
    that reached that turn. Static weighting gives z(r) + γ·z(R′), and dynamic weighting z(R). An episode's last turn
    has no future term. It also gets whatever the reward gives besides the episode's return, so one turn is GRPO.
    """

    title = "Credit for each turn"
    paper = "DC-GRPO"
    card = CreditCard(
        "How much better than its group an episode did, at a turn and after it.",
        "Rewards of episodes that share a start, though not the state at that turn.",
        "Replays from the turn's own state rank the replies the other way. “Check credit by replay” measures that.",
    )

    kind: Literal["turn_credit"] = "turn_credit"
    weighting: Literal["static", "dynamic"] = Field(
        "static", title="Weighting", description="Dynamic weighs the two parts by their spread."
    )
    discount: float = Field(0.99, title="Discount", description="γ. At 0 only a turn's own reward counts.", ge=0, le=1)

    def credit(self, courses: Sequence[Course]) -> None:
        returns = [self._returns([reward for _, reward in course]) for course in courses]
        for place in range(max(map(len, courses), default=0)):
            reached = [
                (course[place], own[place:]) for course, own in zip(courses, returns, strict=True) if course[place:]
            ]
            if self.weighting == "dynamic":
                advantages = standardised([onward[0] for _, onward in reached])
            else:
                now = standardised([reward for (_, reward), _ in reached])
                later = standardised([onward[1] if onward[1:] else 0.0 for _, onward in reached])
                advantages = [
                    immediate + self.discount * future * bool(onward[1:])
                    for immediate, future, (_, onward) in zip(now, later, reached, strict=True)
                ]
            for ((turn, _), _), advantage in zip(reached, advantages, strict=True):
                turn.advantage = advantage

    def _returns(self, rewards: Sequence[float]) -> list[float]:
        return list(accumulate(reversed(rewards), lambda later, reward: reward + self.discount * later))[::-1]
