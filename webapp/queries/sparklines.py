"""The shape of each run's learning, small enough for a table's cell."""

from collections.abc import Sequence
from dataclasses import dataclass

from webapp.models import Run
from webapp.queries.sampled_metrics import Points, sampled_metrics, spaced_steps
from webapp.templatetags.display import amount, score

POINTS = 24
_WIDTH, _HEIGHT = 96, 24  # The template's viewBox has a margin round these.


@dataclass(frozen=True)
class Sparkline:
    points: str
    description: str


def sparklines(runs: Sequence[Run]) -> dict[int, Sparkline]:
    """By run, for those with two steps to join: the reward that it learns from, or else its loss."""
    sampled = sampled_metrics({run.pk: spaced_steps(run.step, POINTS) for run in runs}, ["reward", "loss"])
    lines = {}
    for run in runs:
        metric = "loss" if not run.is_steered and sampled[run.pk]["loss"] else "reward"
        if len(points := sampled[run.pk][metric]) > 1:
            lines[run.pk] = Sparkline(_drawn(points), _described(metric, points))
    return lines


def _drawn(points: Points) -> str:
    first, last, low, high = min(points), max(points), min(points.values()), max(points.values())
    heights = {step: (high - value) / (high - low) if high > low else 0.5 for step, value in points.items()}
    return " ".join(
        f"{(step - first) / (last - first) * _WIDTH:.1f},{height * _HEIGHT:.1f}" for step, height in heights.items()
    )


def _described(metric: str, points: Points) -> str:
    shown = amount if metric == "loss" else score
    start, end = (f"{shown(points[step])} at step {step:,}" for step in (min(points), max(points)))
    return f"{metric.capitalize()} from {start} to {end}"
