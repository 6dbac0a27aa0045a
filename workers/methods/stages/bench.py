"""All that a stage can reach. A worker provides it, so that a stage itself knows no database and no device."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, Protocol

from rewards.types import Example
from workers.judgements import Asking, Judgement, Question
from workers.methods.objectives.frozen import Embed, Sample

Vectors = Sequence[Sequence[float]]


class NotYet(Exception):
    """A run or experts have work to do. The stage frees its worker, and is performed from the top once they have."""


@dataclass(frozen=True)
class Sampled:
    text: str
    cut_off: bool = False
    reward: float | None = None


class Bench(Protocol):
    """A stage may start one run (`sample`, `embed` or `train`) and `ask` once. Each raises NotYet until it is done."""

    random: Random  # Begins the same each time that the stage is performed, and differs between stages and rounds.

    def rows(self) -> Sequence[Example]:
        """The data that is wired in, never empty. Each row's `came_from` names that row itself."""

    def earlier_rows(self) -> Sequence[Example]:
        """What this stage made in earlier rounds."""

    def sample(
        self, prompts: Sequence[Example], sampling: Sample, *, scored: bool, max_new_tokens: int = 0
    ) -> list[list[Sampled]]:
        """Replies to each prompt from the wired model. One that was skipped as too long has none."""

    def embed(self, examples: Sequence[Example], embedding: Embed, model: str = "") -> Vectors:
        """A unit vector for each prompt, from this model or else the wired one."""

    def train(self) -> None:
        """Runs the stage's recipe on the wired model and data."""

    def ask(self, questions: Sequence[Question], asking: Asking) -> list[Judgement | None]:
        """None for a question that had no answer when the stage was told to go on."""

    def asked_before(self) -> set[str]:
        """The `prompt_key` of each item that this stage's experts answered in earlier rounds."""

    def labelled_rows(self, form: Literal["pairs", "demonstrations"], queues: Sequence[int]) -> list[Example]:
        """From these queues, or else the wired stage's. Rows have `chosen` and `rejected`, or `completion`."""

    def baseline(self, column: str) -> dict[str, float]:
        """The starting model's mean held-out reward for each value of a column."""

    def note(self, label: str, value: int | float | str) -> None:
        """A fact for the stage's page, such as ("Prompts kept", 12)."""
