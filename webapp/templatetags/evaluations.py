"""An evaluation's figures and plots. The plots are plain SVG, so they need no script."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django import template

from webapp.evaluating.summary import Calibration, PassAtK, Slice, TermMean
from webapp.models import Evaluation, Rollout
from webapp.statistics.resampling import Estimate

register = template.Library()

# The plotted area, within the drawing of evaluations/_plot.html.
_LEFT, _WIDTH, _BOTTOM, _HEIGHT = 44, 380, 180, 170
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)

Point = tuple[float, float]  # Each from 0 to 1.


class Dot(NamedTuple):
    x: str
    y: str
    radius: str
    title: str


@register.filter
def precise(value: Any) -> str:
    return f"{value:z,.3f}".replace("-", "−") if isinstance(value, int | float) else "–"


@register.filter
def share(value: Any) -> str:
    return f"{value:.1%}" if isinstance(value, int | float) else "–"


@register.filter
def passes(answer: Rollout, evaluation: Evaluation) -> bool:
    return answer.reward is not None and evaluation.passing.passes(answer.reward, answer.terms)


@register.filter
def numbered(indices: Iterable[int]) -> str:
    """Examples as people count them, for the filter of answers."""
    return ",".join(str(index + 1) for index in sorted(indices))


@register.inclusion_tag("evaluations/_interval_bar.html")
def interval_bar(estimate: Estimate, among: Sequence[Slice | TermMean]) -> dict[str, str]:
    """On a scale that holds 0, 1 and the others in its table."""
    ends = [0, 1, *(end for each in among for end in (each.mean.value, each.mean.low, each.mean.high) if end)]
    if estimate.value is None:
        return {}
    places = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    return {
        name: f"{((estimate.value if place is None else place) - min(ends)) / (max(ends) - min(ends)):.1%}"
        for name, place in places.items()
    }


@register.inclusion_tag("evaluations/_plot.html")
def pass_plot(curve: Sequence[PassAtK]) -> dict[str, Any]:
    across = [math.log(point.k, curve[-1].k) for point in curve]
    values = [point.share.value or 0 for point in curve]
    lows = [value if each.share.low is None else each.share.low for each, value in zip(curve, values, strict=True)]
    highs = [value if each.share.high is None else each.share.high for each, value in zip(curve, values, strict=True)]
    points = list(zip(across, values, strict=True))
    # The last k can lie too close to the power of two before it for both to be named.
    ticks = [(x, f"{point.k:,}") for x, point in zip(across, curve, strict=True) if x == 1 or x < 0.93]
    return _axes("Tries (k)", "Passed at least once", ticks) | {
        "line": _path(points),
        "band": _path([*zip(across, highs, strict=True), *reversed(list(zip(across, lows, strict=True)))]),
        "dots": [_dot(at, 3, f"pass@{point.k}: {share(at[1])}") for at, point in zip(points, curve, strict=True)],
    }


@register.inclusion_tag("evaluations/_plot.html")
def reliability_plot(found: Calibration) -> dict[str, Any]:
    largest = max(each.answers for each in found.bins)
    dots = [
        _dot(
            (each.confidence, each.accuracy),
            2.5 + 4.5 * math.sqrt(each.answers / largest),
            f"{each.answers:,} at a confidence of {share(each.confidence)}: {share(each.accuracy)} passed",
        )
        for each in found.bins
    ]
    line = _path((each.confidence, each.accuracy) for each in found.bins)
    return _axes("Stated confidence", "Passed") | {"line": line, "guide": _path([(0, 0), (1, 1)]), "dots": dots}


@register.inclusion_tag("evaluations/_plot.html")
def risk_plot(found: Calibration) -> dict[str, Any]:
    points, risk = [(point.coverage, point.risk) for point in found.curve], 1 - found.accuracy
    titles = (
        f"The most confident {share(point.coverage)}, down to {share(point.confidence)}: {share(point.risk)} fail"
        for point in found.curve
    )
    return _axes("Coverage: answers kept, most confident first", "Risk: not passed") | {
        "line": _path(points),
        "guide": _path([(0, risk), (1, risk)]),
        "dots": [_dot(at, 1.5 if len(points) > 20 else 3, title) for at, title in zip(points, titles, strict=True)],
    }


def _axes(across: str, up: str, ticks: Sequence[tuple[float, str]] = ()) -> dict[str, Any]:
    shares = [(quarter, f"{quarter:.0%}") for quarter in _QUARTERS]
    return {
        "across": across,
        "up": up,
        "x_ticks": [(_placed((x, 0))[0], label) for x, label in ticks or shares],
        "y_ticks": [(_placed((0, y))[1], label) for y, label in shares],
    }


def _placed(point: Point) -> tuple[str, str]:
    return f"{_LEFT + _WIDTH * point[0]:.1f}", f"{_BOTTOM - _HEIGHT * point[1]:.1f}"


def _path(points: Iterable[Point]) -> str:
    return " ".join(",".join(_placed(point)) for point in points)


def _dot(point: Point, radius: float, title: str) -> Dot:
    return Dot(*_placed(point), f"{radius:.1f}", title)
