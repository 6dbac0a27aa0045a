"""Weight geometry's two plots. They are drawn on the server, so a page that is still filling in can swap them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from webapp.queries.geometry import GeometryFindings

Point = tuple[float, float | None]
_MARGIN = 0.06


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    left: str  # With `top`, its place in the plot, in per cent.
    top: str


class Plot:
    def __init__(self, series: Mapping[str, Sequence[Point]], width: float, covering: Sequence[float] = ()) -> None:
        values = [*covering, *(y for points in series.values() for _, y in points if y is not None)]
        self.low, self.high = min(values, default=0.0), max(values, default=0.0)
        if self.low == self.high:
            self.high += 1
        dots = {
            label: [Dot(x, y, f"{100 * x / (width or 1):.2f}%", self.top_of(y)) for x, y in points if y is not None]
            for label, points in series.items()
        }
        self.series = [(label, found, list(pairwise(found))) for label, found in dots.items()]
        self.ticks = [(value, self.top_of(value)) for value in (self.low, (self.low + self.high) / 2, self.high)]

    def top_of(self, value: float) -> str:
        return f"{100 * (_MARGIN + (1 - 2 * _MARGIN) * (self.high - value) / (self.high - self.low)):.2f}%"


def line_plot(found: GeometryFindings) -> Plot:
    base = found.base.cross_entropy if found.base else None
    line = [(point.position or 0.0, point.cross_entropy) for point in found.line]
    return Plot({"Between the updates": line, "Base model": [(0, base), (1, base)]}, width=1)


def layer_plot(found: GeometryFindings) -> Plot:
    layers = found.by_layer()
    series = {
        "Cosine of the updates": [(layer, aligned.cosine) for layer, aligned, _ in layers],
        "CKA of hidden states": [(layer, cka) for layer, _, cka in layers],
    }
    return Plot(series, width=layers[-1][0] if layers else 1, covering=(0, 1))
