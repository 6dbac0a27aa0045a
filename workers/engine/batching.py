"""Stored replies as tokens, and which of them each step learns from."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Row:
    """A prompt with one reply, or with a chosen and a rejected one. A classifier's replies hold their prompt."""

    prompt_ids: Sequence[int]
    replies: tuple[Sequence[int], ...]
    coefficient: float = 1.0
    weight: float = 1.0
    token_types: tuple[Sequence[int], ...] = ()  # For each reply, where an encoder tells the prompt from it.
    reference: Sequence[float] = ()  # For each reply, its log-probability under a reference model, once scored.

    @property
    def length(self) -> int:
        return len(self.prompt_ids) + max(map(len, self.replies))


@dataclass(frozen=True)
class Totals:
    """What a step's loss is averaged over, however the step is split up."""

    rows: int
    tokens: int  # Of the first reply of each row.

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Totals":
        return cls(len(rows), sum(len(row.replies[0]) for row in rows))


class Epochs:
    """Each epoch is shuffled afresh, and ends with a short batch if the size does not divide it."""

    def __init__(self, rows: Sequence[Row], size: int, seed: int) -> None:
        self._rows = rows
        self._size = size
        self._seed = seed
        self.steps_in_one = math.ceil(len(rows) / size)
        self._current = (0, self._shuffled(0))

    def batch(self, step: int) -> list[Row]:
        """It depends on nothing but the step and the seed, so a resume has no state to restore."""
        epoch, place = divmod(step - 1, self.steps_in_one)
        if epoch != self._current[0]:
            self._current = (epoch, self._shuffled(epoch))
        return self._current[1][place * self._size : (place + 1) * self._size]

    def _shuffled(self, epoch: int) -> list[Row]:
        return random.Random(f"{self._seed}/epoch {epoch}").sample(self._rows, len(self._rows))


def micro_batches(rows: Sequence[Row], most_tokens: int) -> Iterator[list[Row]]:
    """Rows of like length go together. A pair is never parted, so one that is over the limit goes alone."""
    chosen: list[Row] = []
    for row in sorted(rows, key=lambda row: -row.length):
        if chosen and (len(chosen) + 1) * len(row.replies) * chosen[0].length > most_tokens:
            yield chosen
            chosen = []
        chosen.append(row)
    if chosen:
        yield chosen
