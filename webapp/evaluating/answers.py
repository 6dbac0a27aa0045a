"""What figures are worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rewards.types import Example


class Answer(NamedTuple):
    """The fields of a stored rollout."""

    text: str
    reward: float | None
    terms: Sequence[dict[str, Any]] = ()
    token_count: int = 0
    truncated: bool = False
    error: str = ""
    hidden_score: float | None = None


@dataclass(frozen=True)
class Answered:
    index: int
    example: Example
    answers: Sequence[Answer]

    @property
    def scored(self) -> list[tuple[Answer, float]]:
        return [(answer, answer.reward) for answer in self.answers if answer.reward is not None]
