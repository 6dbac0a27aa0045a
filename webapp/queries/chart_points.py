"""The points of a run's charts. However many steps are in view, there are a few hundred at most."""

from typing import Any

from django.db.models import F, Min

from webapp.models import Run
from webapp.queries.stretches import held_out_values, step_values, stretches
from webapp.statistics.spreads import STORED_WIDTHS, Spread

MOST_STEPS_DRAWN = 300
_MOST_STRETCHES = 150


def width_for(steps: int) -> int:
    """How many steps a point stands for, when that many are in view."""
    if steps <= MOST_STEPS_DRAWN:
        return 1
    return next(width for width in (5, *STORED_WIDTHS) if steps <= width * _MOST_STRETCHES)


def changed_points(run: Run, after: int, width_held: int | None = None) -> dict[str, Any]:
    """For a page that is current up to sequence `after`, and whose points each stand for `width_held` steps."""
    width, unchanged = width_for(run.step), 0
    if after > 0 and width_held in (None, width):
        # The sum keeps the database from walking the index of steps in search of the first that matches.
        first = run.metrics.filter(sequence__gt=after).aggregate(step=Min(F("step") + 0))["step"]
        unchanged = run.step if first is None else min(max(first - 1, 0), run.step)
    if width > 1:  # The last unchanged step may have been evaluated since, so its stretch goes again.
        unchanged = max(unchanged - 1, 0) // width * width
    return _points(run, unchanged, run.step, width)


def points_between(run: Run, first: int, last: int) -> dict[str, Any]:
    """For a chart that is zoomed in on those steps. The stretches at its ends are whole."""
    last = min(last, run.step)
    width = width_for(last - first + 1)
    after = min(max(first - 1, 0), last) // width * width
    return _points(run, after, min(-(-last // width) * width, run.step), width)


def drawn(spread: Spread) -> list[float]:
    """Its step and mean. Where its steps differ, the lowest and its step and the highest and its step follow."""
    point = [spread.last_step, _short(spread.mean)]
    if spread.low == spread.high:
        return point
    return [*point, _short(spread.low), spread.low_step, _short(spread.high), spread.high_step]


def _points(run: Run, after: int, until: int, width: int) -> dict[str, Any]:
    """They take the place of whatever a page has past step `after`."""
    found: dict[str, Any] = {"width": width, "after": after, "points": [], "heldOut": [], "lines": {}}
    if width == 1:
        return found | {"points": step_values(run, (after, until)), "heldOut": held_out_values(run, (after - 1, until))}
    for spreads in stretches(run, after, until, width):
        for name, spread in spreads.items():
            found["lines"].setdefault(name, []).append(drawn(spread))
    return found | {"heldOut": [] if after else held_out_values(run, (-1, 0))}


def _short(value: float) -> float:
    """A figure more than a page shows."""
    return round(value) if abs(value) >= 1000 else float(f"{value:.4g}")
