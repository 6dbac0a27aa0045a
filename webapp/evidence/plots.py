"""Line plots as coordinates for an SVG, since a report that stands alone runs no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Point = tuple[float, float]

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 408, 10, 150
_BUCKETS = 200
_TICKS = 4
_DOTTED_UP_TO = 40
_SLACK = 0.02  # Of the gap between levels: a value just below 0 adds no negative level.


@dataclass(frozen=True)
class Plot:
    title: str
    description: str
    line: str
    dots: list[tuple[str, str]]
    levels: list[tuple[str, str]]  # A height, and the value there.
    steps: list[tuple[str, str]]
    mark: str  # Where the checkpoint stands.


def plot(title: str, points: Sequence[Point], last_step: int, marked_step: int) -> Plot:
    values = [value for _, value in points]
    levels = _round_levels(min(values), max(values))
    last = max(last_step, marked_step, 1)

    def across(step: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * step / last:.1f}"

    def down(value: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * (value - levels[0]) / (levels[-1] - levels[0]):.1f}"

    placed = [(across(step), down(value)) for step, value in thinned(points)]
    return Plot(
        title,
        f"From {values[0]:.3g} at step {points[0][0]:,.0f} to {values[-1]:.3g} at step {points[-1][0]:,.0f}.",
        " ".join(f"{x},{y}" for x, y in placed),
        placed if len(placed) <= _DOTTED_UP_TO else [],
        [(down(level), f"{level:z.4g}".replace("-", "−")) for level in levels],
        [(across(step), f"{step:,}") for step in sorted({0, last // 2, last})],
        across(marked_step),
    )


def thinned(points: Sequence[Point]) -> list[Point]:
    """Each stretch keeps its lowest and its highest point, so that no spike is lost."""
    size = math.ceil(len(points) / _BUCKETS)
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    kept = {pick(stretch, key=lambda point: point[1]) for stretch in stretches for pick in (min, max)}
    return sorted(kept | {points[0], points[-1]})


def _round_levels(low: float, high: float) -> list[float]:
    if high - low <= 1e-9 * max(abs(high), 1):
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    rough = (high - low) / _TICKS
    power = 10 ** math.floor(math.log10(rough))
    gap = next(power * multiple for multiple in (1, 2, 2.5, 5, 10) if power * multiple >= rough)
    return [gap * count for count in range(math.floor(low / gap + _SLACK), math.ceil(high / gap - _SLACK) + 1)]
