"""Several runs' metrics on shared charts, with a bounded number of points."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.db.models import Avg, F, FloatField, Max
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from webapp.models import Run, Split
from webapp.queries.charts import Chart, chart_data

MOST_POINTS = 300
_HELD_OUT_SCORE = "held_out:reward"
_ALWAYS = ("reward", _HELD_OUT_SCORE)
_USUAL_THIRD = ("length", "loss")
_STEPS_READ_FOR_NAMES = 50

Points = list[tuple[int, float]]


@dataclass(frozen=True)
class Curves:
    choices: dict[str, str]  # The further metrics that could be drawn, with their titles.
    chosen: str
    steps_a_point: int
    data: dict[str, Any]


def overlaid_curves(runs: Sequence[Run], wanted: str) -> Curves:
    dashboards = [chart_data(run, after=run.sequence) for run in runs]
    charts: dict[str, Chart] = {}
    for run, dashboard in zip(runs, dashboards, strict=True):
        charts |= {name: chart for name, chart in _charts(run, dashboard).items() if name not in charts}
    choices = {name: chart.title for name, chart in charts.items() if name not in _ALWAYS}
    chosen = next((name for name in (wanted, *_USUAL_THIRD, *choices) if name in choices), "")
    last = max(max(run.step for run in runs), 1)
    width = math.ceil(last / MOST_POINTS)

    def drawn(name: str) -> dict[str, Any]:
        lines = [
            _held_out(dashboard, name) if charts[name].split == Split.HELD_OUT else _averaged(run, name, width)
            for run, dashboard in zip(runs, dashboards, strict=True)
        ]
        return asdict(charts[name]) | {"metric": name, "lines": lines}

    names_repeat = len({run.name for run in runs}) < len(runs)
    data = {
        "steps": last,
        "runs": [f"Run {run.pk}: {run.name}" if names_repeat else run.name for run in runs],
        "switches": [
            (step, f"{version} in run {run.pk}")
            for run, dashboard in zip(runs, dashboards, strict=True)
            for step, version in dashboard["switches"]
        ],
        "charts": [drawn(name) for name in (*_ALWAYS, chosen) if name in charts],
    }
    return Curves(choices, chosen, width, data)


def _charts(run: Run, dashboard: dict[str, Any]) -> dict[str, Chart]:
    """One for each metric that the run has recorded, titled as on its dashboard."""
    values = run.metrics.values_list("values", flat=True)
    rows = [*values[:_STEPS_READ_FOR_NAMES], *values.reverse()[:_STEPS_READ_FOR_NAMES]]
    recorded = {"seconds"} if rows else set()
    recorded.update(*rows, *(scores for _, scores in dashboard["heldOut"]))
    found = {}
    for chart in (Chart(**described) for described in dashboard["charts"]):
        for place, (name, label) in enumerate(chart.series.items()):
            is_main = place == 0 and chart.series_read == 1
            if name in recorded or name in _ALWAYS:
                found[name] = replace(chart, title=chart.title if is_main else f"{chart.title}: {label}", large=True)
    for name in sorted(name for name in recorded - found.keys() if not name.startswith("held_out:")):
        found[name] = Chart(name.replace("_", " ").capitalize(), "", {}, large=True)
    return found


def _averaged(run: Run, name: str, width: int) -> Points:
    """The mean of every `width` steps, at the last of them."""
    value = F("seconds") if name == "seconds" else Cast(KeyTextTransform(name, "values"), FloatField())
    measured = run.metrics.annotate(value=value, stretch=(F("step") - 1) / width).filter(value__isnull=False)
    stretches = measured.values("stretch").annotate(last=Max("step"), mean=Avg("value"))
    return list(stretches.order_by("stretch").values_list("last", "mean"))


def _held_out(dashboard: dict[str, Any], name: str) -> Points:
    """Each is a score of particular weights, so they are thinned and not averaged."""
    points = [(step, scores[name]) for step, scores in dashboard["heldOut"] if scores.get(name) is not None]
    return [*points[: -1 : math.ceil(len(points) / MOST_POINTS) or 1], *points[-1:]]
