"""The held-out score of each round, as a table and as a chart whose places are percentages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from webapp.queries.pipelines import Round, best_round

_VALUES_DRAWN = 5
_MOST_TICKS = 10


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    round: int
    value: float


@dataclass(frozen=True)
class Line:
    name: str
    points: list[Point]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


@dataclass(frozen=True)
class RoundScores:
    values: list[str]  # Of the column that it is also scored by.
    rows: list[tuple[Round, list[float | None]]]
    best: Round | None
    lines: list[Line]  # The overall score first.
    across: list[tuple[float, int]]
    upward: list[tuple[float, str]]


def round_scores(rounds: Sequence[Round]) -> RoundScores:
    # Sorted, because PostgreSQL does not keep the order of an object's keys.
    values = sorted({value for each in rounds for value in each.score.get("by", ())})
    rows = [(each, [each.score.get("by", {}).get(value) for value in values]) for each in rounds]
    series = [("All", [each.reward for each in rounds])]
    series += [(value, [row[at] for _, row in rows]) for at, value in enumerate(values[:_VALUES_DRAWN])]
    known = [score for _, scores in series for score in scores if score is not None]
    if not known:
        return RoundScores(values, rows, None, [], [], [])
    last, ticks = max(rounds[-1].number, 1), _ticks(min(known), max(known))

    def x(number: int) -> float:
        return round(100 * number / last, 2)

    def y(score: float) -> float:
        return round(100 * (ticks[-1] - score) / (ticks[-1] - ticks[0]), 2)

    def points(scores: Sequence[float | None]) -> list[Point]:
        scored = zip((each.number for each in rounds), scores, strict=True)
        return [Point(x(number), y(score), number, score) for number, score in scored if score is not None]

    return RoundScores(
        values,
        rows,
        best_round(rounds),
        [Line(name, points(scores)) for name, scores in series],
        [(x(number), number) for number in range(0, last + 1, math.ceil(last / _MOST_TICKS))],
        [(y(tick), f"{tick:z.4g}".replace("-", "−")) for tick in ticks],
    )


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that enclose the scores, and zero."""
    low, high = min(low, 0), max(high, 0)
    if high - low < 1e-9:
        return [0, 0.5, 1]
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(digit * power for digit in (1, 2, 5, 10) if (high - low) / (digit * power) <= 5)
    return [at * step for at in range(math.floor(low / step), math.ceil(high / step) + 1)]
