"""Stored examples: finding some of them, and exporting all."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rewards.types import Example
from webapp.importers.examples import exported_row
from webapp.importers.intake import SPLIT_COLUMN
from webapp.models import DatasetVersion, Split
from webapp.stored.indexes import listed_positions, matching_positions
from workers.examples import ExampleFile
from workers.purged import is_purged

MOST_MATCHES = 10_000
_LINES_A_CHUNK = 500
_BAR_HEIGHT, _LEAST_BAR_HEIGHT = 100, 3


@dataclass(frozen=True)
class Bar:
    """One bin of the histogram of prompts' lengths. `key` names it as a filter."""

    key: str
    low: int
    high: int
    count: int
    height: int

    @property
    def top(self) -> int:
        return _BAR_HEIGHT - self.height


def search_examples(version: DatasetVersion, split: str, text: str, limit: int) -> list[tuple[int, Example]]:
    """The first examples that hold the text, whatever its letter case and spacing, each with its position."""
    return examples_at(version, split, list(islice(matching_positions(version.path(split), text), limit)))


def examples_at(version: DatasetVersion, split: str, positions: Sequence[int]) -> list[tuple[int, Example]]:
    examples = ExampleFile(version.path(split))
    return [(position, examples[position]) for position in positions]


def find_positions(version: DatasetVersion, split: str, show: str, text: str) -> Sequence[int]:
    """The examples of a listing or of a bar, or else all; with text, the first `MOST_MATCHES` of them that hold it."""
    listed = _listed(version, split, show)
    if not text.strip():
        return (
            range(version.held_out_count if split == Split.HELD_OUT else version.train_count)
            if listed is None
            else listed
        )
    matches = matching_positions(version.path(split), text)
    if listed is None:
        return list(islice(matches, MOST_MATCHES))
    return list(islice(filter(set(matches).__contains__, listed), MOST_MATCHES))


def length_bars(version: DatasetVersion, split: str) -> list[Bar]:
    bins = version.statistics[split].get("bins", [])
    tallest = max((each["count"] for each in bins), default=0)
    return [
        Bar(
            key=f"length-{each['low']}",
            height=each["count"] and max(_LEAST_BAR_HEIGHT, round(_BAR_HEIGHT * each["count"] / tallest)),
            **each,
        )
        for each in bins
    ]


def exported_split(version: DatasetVersion, split: str) -> Iterator[bytes]:
    """The split as JSON lines that import unchanged, in chunks."""
    return _exported(version, split, {})


def exported_version(version: DatasetVersion) -> Iterator[bytes]:
    """Both splits in one file, with a column that puts each row back on its side."""
    for split in Split.values:
        yield from _exported(version, split, {SPLIT_COLUMN: split})


def _exported(version: DatasetVersion, split: str, extra: dict[str, Any]) -> Iterator[bytes]:
    rows = (exported_row(example) | extra for example in ExampleFile(version.path(split)) if not is_purged(example))
    while chunk := list(islice(rows, _LINES_A_CHUNK)):
        yield "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in chunk).encode()


def _listed(version: DatasetVersion, split: str, show: str) -> Sequence[int] | None:
    path = version.path(split)
    match show:
        case "duplicates" | "overlap" | "longest":
            return listed_positions(path, show)
    longer = 0
    for bar in reversed(length_bars(version, split)):
        if bar.key == show:
            return listed_positions(path, "longest")[longer : longer + bar.count]
        longer += bar.count
    return None
