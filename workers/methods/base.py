"""What the methods of every training slot have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from rewards.registry import Method
from rewards.types import Example

if TYPE_CHECKING:
    from workers.spec import RunSpec


@dataclass(frozen=True)
class CreditCard:
    """What a method's credit claims to be, after the CA-ID card of a survey of credit assignment."""

    estimand: str
    evidence: str
    falsification: str

    def lines(self) -> dict[str, str]:
        return {"It estimates": self.estimand, "From": self.evidence, "It is wrong if": self.falsification}


class TrainingMethod(Method):
    card: ClassVar[CreditCard | None] = None  # For one that tells apart the turns or tokens of a rollout.
    charts: ClassVar[Mapping[str, str]] = {}  # What each number that it records means, for the chart's caption.

    def reads(self) -> tuple[str, ...]:
        """The terms whose scores it uses. A reward without them is refused."""
        return ()

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        """Each of the run's settings or slots that it cannot work with, and why."""
        return iter(())

    def extra_context(self, spec: RunSpec) -> int:
        """How many more tokens a sequence may take than a prompt and its answer, for a sampler that reserves room."""
        return 0

    def at_its_longest(self, example: Example) -> Example:
        """With whatever it is known to add to the prompt, for measuring against the model's context."""
        return example


def needs_one_turn(method: Method, slot: str, spec: RunSpec) -> Iterator[tuple[str, str]]:
    if spec.environment.multi_turn:
        clash = f"“{method.title}” works on single replies, and “{spec.environment.title}” has several turns."
        yield slot, f"{clash} Change one of them."


def needs_several_turns(method: Method, slot: str, spec: RunSpec) -> Iterator[tuple[str, str]]:
    if not spec.environment.multi_turn:
        yield slot, f"“{method.title}” compares the turns of episodes. Choose an environment that has several."
