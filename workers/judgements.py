"""What a stage asks of experts, and what they answer."""

from dataclasses import dataclass
from typing import Literal

from rewards.types import Example


@dataclass(frozen=True)
class Question:
    example: Example
    replies: tuple[str, ...]
    selector: str  # A short name for how it was chosen.
    why: str  # The same in a sentence, for researchers only.


@dataclass(frozen=True)
class Asking:
    """The queue that a stage opens."""

    task: Literal["correct", "prefer", "correct_and_prefer"]
    guidelines: str = ""
    overlap: int = 1
    show_reference: bool = False


@dataclass(frozen=True)
class Judgement:
    """The experts' joint answer to one item, with its replies in the order that they were given."""

    correct: tuple[bool | None, ...]  # None where they could not tell, were evenly split, or were not asked.
    ranks: tuple[int, ...]  # 1 is best, and equals share a place. Empty if they gave none.
    correction: str
    item: int
