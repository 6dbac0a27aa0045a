from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from workers.methods.advantages.turn_credit import TurnCredit
from workers.methods.advantages.turns import ByTurn, Course, spread
from workers.methods.base import CreditCard, needs_several_turns
from workers.methods.environments.tools import Tools

if TYPE_CHECKING:
    from workers.spec import RunSpec


class StepBaseline(ByTurn):
    """A turn's reward less the mean of all its group's turns, for an environment that attributes rewards to moves.

    A turn that the environment found ineligible is in neither the mean nor the loss. A group shares its set-up, such
    as the side that the model plays, so sides are never compared with each other.
    """

    title = "Against all eligible turns"
    paper = "Delayed per-step attribution, arXiv:2606.00017"
    card = CreditCard(
        "How a move's attributed reward compares with that of other moves from the same start.",
        "The environment's own rule of attribution. Nothing is replayed.",
        "A move that it credits does worse than others from the same state.",
    )

    kind: Literal["step_baseline"] = "step_baseline"
    scale: bool = Field(False, title="Divide by the turns' standard deviation")

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        yield from needs_several_turns(self, "advantage", spec)
        if isinstance(spec.environment, Tools):
            cause = f"“{spec.environment.title}” gives a call no reward, so “{self.title}” would punish every one"
            yield "advantage", f"{cause}. Choose “{TurnCredit.title}”."

    def credit(self, courses: Sequence[Course]) -> None:
        turns = [each for course in courses for each in course]
        rewards = [reward for _, reward in turns]
        baseline, deviation = fmean(rewards or [0]), spread(rewards)
        for turn, reward in turns:
            turn.advantage = (reward - baseline) / (deviation if self.scale else 1) if deviation else 0.0
