"""Several runs' metrics on shared charts, with a bounded number of points."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from webapp.models import Run
from webapp.queries.chart_points import drawn, width_for
from webapp.queries.charts import Chart, run_charts, switch_marks
from webapp.queries.stretches import HELD_OUT, held_out_values, stretches
from webapp.statistics.spreads import Spreads, spreads_of
from workers.timing import PARTS

MOST_POINTS = 300
_HELD_OUT_SCORE = "held_out:reward"
_ALWAYS = ("reward", _HELD_OUT_SCORE)
_USUAL_THIRD = ("length", "loss")

Points = list[tuple[int, float]]


@dataclass(frozen=True)
class Curves:
    choices: dict[str, str]  # The further metrics that could be drawn, with their titles.
    chosen: str
    steps_a_point: int
    data: dict[str, Any]


def overlaid_curves(runs: Sequence[Run], wanted: str) -> Curves:
    last = max(max(run.step for run in runs), 1)
    width = math.ceil(last / MOST_POINTS) if last <= 3 * MOST_POINTS else width_for(last)
    histories = [[spreads_of(held_out_values(run, (-1, 0))), *stretches(run, 0, run.step, width)] for run in runs]
    charts: dict[str, Chart] = {}
    for run, history in zip(runs, histories, strict=True):
        recorded = {name for spreads in history for name in spreads}
        charts |= {name: chart for name, chart in _charts(run, recorded).items() if name not in charts}
    choices = {name: chart.title for name, chart in charts.items() if name not in _ALWAYS}
    chosen = next((name for name in (wanted, *_USUAL_THIRD, *choices) if name in choices), "")

    def overlaid(name: str) -> dict[str, Any]:
        lines, extremes = zip(*(_line(run, name, each) for run, each in zip(runs, histories, strict=True)), strict=True)
        return asdict(charts[name]) | {"metric": name, "lines": list(lines), "extremes": list(extremes)}

    names_repeat = len({run.name for run in runs}) < len(runs)
    data = {
        "steps": last,
        "runs": [f"Run {run.pk}: {run.name}" if names_repeat else run.name for run in runs],
        "switches": [(step, f"{version} in run {run.pk}") for run in runs for step, version in switch_marks(run)],
        "charts": [overlaid(name) for name in (*_ALWAYS, chosen) if name in charts],
    }
    return Curves(choices, chosen, width, data)


def _charts(run: Run, recorded: Collection[str]) -> dict[str, Chart]:
    """One for each metric that the run has recorded, titled as on its dashboard."""
    found = {}
    for chart in run_charts(run, recorded):
        for place, (name, label) in enumerate(chart.series.items()):
            is_main = place == 0 and chart.series_read == 1
            if name in recorded or name in _ALWAYS:
                found[name] = replace(chart, title=chart.title if is_main else f"{chart.title}: {label}", large=True)
    for name in sorted(name for name in recorded if name not in found and not name.startswith(HELD_OUT)):
        title = f"Seconds a step: {PARTS[name]}" if name in PARTS else name.replace("_", " ").capitalize()
        found[name] = Chart(title, "", {}, large=True)
    return found


def _line(run: Run, name: str, history: Sequence[Spreads]) -> tuple[Points, list[list[float]]]:
    """Each stretch's mean at the last of its steps, and its extremes, which are empty where its steps agree."""
    spreads = [each[name] for each in history if name in each]
    if name.startswith(HELD_OUT) and sum(spread.steps for spread in spreads) <= MOST_POINTS:
        # Each is a score of particular weights, so they stay apart while there is room.
        scores = held_out_values(run, (-1, run.step))
        exact = [(step, value) for step, values in scores if (value := values.get(name)) is not None]
        return exact, [[] for _ in exact]
    return [(spread.last_step, spread.mean) for spread in spreads], [drawn(spread)[2:] for spread in spreads]
