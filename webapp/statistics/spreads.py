"""What a chart keeps of many steps: each metric's mean, and its extremes with their steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

# The lengths of the stretches that are stored. Each begins after a multiple of its length.
STORED_WIDTHS = tuple(digit * 10**power for power in range(1, 8) for digit in (1, 2, 5))

Step = tuple[int, Mapping[str, float | None]]


class Spread(NamedTuple):
    """One metric, over those steps of a stretch that have it. It is stored as a list, so the order is fixed."""

    steps: int
    mean: float
    low: float
    low_step: int
    high: float
    high_step: int
    first: float
    last: float
    last_step: int


Spreads = dict[str, Spread]


def spreads_of(steps: Iterable[Step]) -> Spreads:
    """Each metric's steps must come in order."""
    measured: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
    for step, values in steps:
        for name, value in values.items():
            if value is not None:
                at, seen = measured[name]
                at.append(step)
                seen.append(value)
    return {name: _spread(*columns) for name, columns in measured.items()}


def merged(stretches: Sequence[Spreads]) -> Spreads:
    """Of stretches in order. It equals the spreads of all their steps together."""
    if len(stretches) == 1:
        return stretches[0]
    parts = defaultdict(list)
    for spreads in stretches:
        for name, spread in spreads.items():
            parts[name].append(spread)
    return {name: _joined(spreads) for name, spreads in parts.items()}


def cover(after: int, until: int, widest: int) -> Iterator[tuple[int, int]]:
    """The width and last step of stored stretches that run on from `after`, as far towards `until` as they can."""
    widths = [width for width in reversed(STORED_WIDTHS) if width <= widest]
    while width := next((each for each in widths if after % each == 0 and after + each <= until), 0):
        after += width
        yield width, after


def _spread(steps: list[int], values: list[float]) -> Spread:
    count, low, high = len(values), min(values), max(values)
    mean = low if low == high else sum(value / count for value in values)  # Their sum could overflow.
    low_step, high_step = steps[values.index(low)], steps[values.index(high)]
    return Spread(count, mean, low, low_step, high, high_step, values[0], values[-1], steps[-1])


def _joined(parts: list[Spread]) -> Spread:
    count = sum(part.steps for part in parts)
    lowest, highest = min(parts, key=lambda part: part.low), max(parts, key=lambda part: part.high)
    mean = lowest.low if lowest.low == highest.high else sum(part.mean * (part.steps / count) for part in parts)
    extremes = (lowest.low, lowest.low_step, highest.high, highest.high_step)
    return Spread(count, mean, *extremes, parts[0].first, parts[-1].last, parts[-1].last_step)
