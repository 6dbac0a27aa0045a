"""Finds the examples that two models both answered, and how each one's score changed."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from rewards.refusals import Refusal
from webapp.queries.answer_sets import Answered, AnswerSet
from webapp.statistics.differences import ROUNDING
from workers.examples import ExampleFile
from workers.metrics import mean

CHANGES = {
    "fixed": "Fixed",
    "broken": "Broken",
    "higher": "Higher",
    "lower": "Lower",
    "unchanged": "Unchanged",
    "unscored": "Unscored",
    "unpaired": "Unpaired",
}


@dataclass(frozen=True)
class Pair:
    """An example's position and mean score on each side. A side that did not answer it has neither."""

    first_index: int | None
    second_index: int | None
    first: float | None
    second: float | None

    @property
    def is_paired(self) -> bool:
        return self.first_index is not None and self.second_index is not None

    @property
    def difference(self) -> float | None:
        if self.first is None or self.second is None:
            return None
        return self.second - self.first if abs(self.second - self.first) > ROUNDING else 0.0

    def change(self, pass_mark: float) -> str:
        if self.first is None or self.second is None:
            return "unscored" if self.is_paired else "unpaired"
        if not self.difference:
            return "unchanged"
        passed, passes = (score >= pass_mark - ROUNDING for score in (self.first, self.second))
        if passed != passes:
            return "fixed" if passes else "broken"
        return "higher" if self.difference > 0 else "lower"


@dataclass(frozen=True)
class SideBySide:
    pair: Pair
    first: Answered | None
    second: Answered | None

    @property
    def example(self) -> Answered | None:
        return self.first or self.second


class Pairing:
    def __init__(self, first: AnswerSet, second: AnswerSet) -> None:
        self.first, self.second = first, second
        self.pass_mark = second.asked.pass_mark
        self.same_examples = first.examples_path == second.examples_path  # The path is a digest of the content.

    @property
    def labels(self) -> tuple[str, str]:
        """With their numbers where names would not tell them apart: runs on one model and dataset share a name."""
        first, second = self.first, self.second
        if first.run == second.run or (first.label != second.label and first.run.name != second.run.name):
            return first.label, second.label
        return first.numbered_label, second.numbered_label

    @cached_property
    def pairs(self) -> list[Pair]:
        first, second = (
            {index: mean(rewards) for index, rewards in sorted(side.rewards().items())}
            for side in (self.first, self.second)
        )
        if self.same_examples:
            partners = {index: index for index in first if index in second}
        else:
            partners = _by_content(
                _identities(self.first.examples_path, tuple(first)),
                _identities(self.second.examples_path, tuple(second)),
            )
        taken = set(partners.values())
        return [
            *(Pair(index, other, first[index], second[other]) for index, other in partners.items()),
            *(Pair(index, None, score, None) for index, score in first.items() if index not in partners),
            *(Pair(None, index, None, score) for index, score in second.items() if index not in taken),
        ]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(pair.change(self.pass_mark) for pair in self.pairs)

    def changed(self, change: str) -> list[Pair]:
        """The largest changes come first."""
        found = (pair for pair in self.pairs if pair.change(self.pass_mark) == change)
        return sorted(found, key=lambda pair: -abs(pair.difference or 0))

    def side_by_side(self, pairs: Sequence[Pair]) -> list[SideBySide]:
        first = _answered(self.first, (pair.first_index for pair in pairs))
        second = _answered(self.second, (pair.second_index for pair in pairs))
        return [SideBySide(pair, first.get(pair.first_index), second.get(pair.second_index)) for pair in pairs]


def _answered(side: AnswerSet, indices: Iterable[int | None]) -> dict[int | None, Answered]:
    return {each.index: each for each in side.answered([index for index in indices if index is not None])}


@lru_cache(maxsize=8)
def _identities(path: Path, indices: tuple[int, ...]) -> dict[int, tuple[bytes, bytes]]:
    """Digests of each whole example, and of only its prompt, reference and criteria."""
    try:
        examples = ExampleFile(path)
    except OSError as error:
        raise Refusal(f"A dataset's examples cannot be read, so they cannot be paired: {error.strerror}.") from None
    found = {}
    for index in indices:
        example = examples[index]
        whole, task = (example.model_dump_json(exclude=left_out) for left_out in ({"moved"}, {"moved", "fields"}))
        found[index] = hashlib.sha256(whole.encode()).digest(), hashlib.sha256(task.encode()).digest()
    return found


def _by_content(first: dict[int, tuple[bytes, bytes]], second: dict[int, tuple[bytes, bytes]]) -> dict[int, int]:
    """Exact copies pair first, then those that differ only in other columns, such as a new tag. Each pairs once."""
    partners: dict[int, int] = {}
    for kind in (0, 1):
        taken, waiting = set(partners.values()), defaultdict[bytes, deque[int]](deque)
        for index, identities in second.items():
            if index not in taken:
                waiting[identities[kind]].append(index)
        for index, identities in first.items():
            if index not in partners and waiting.get(identities[kind]):
                partners[index] = waiting[identities[kind]].popleft()
    return dict(sorted(partners.items()))
