"""A few of a run's steps, for pages that draw many runs at once. However long the runs, this is one small query."""

from collections.abc import Collection, Mapping, Sequence

from django.db.models import Q

from webapp.models import StepMetrics

Points = dict[int, float]  # By step.


def spaced_steps(last: int, count: int, every: int = 1) -> list[int]:
    """At most `count` multiples of `every`, evenly spread from the first to the last that is not past `last`."""
    multiples = last // every
    if multiples <= count:
        return list(range(every, last + 1, every))
    return [every * (1 + at * (multiples - 1) // (count - 1)) for at in range(count)]


def at_steps(steps: Mapping[int, Collection[int]]) -> Q:
    """The rows of those steps, which are given by their run's id."""
    return Q(Q(pk=None), *(Q(run=run_id, step__in=wanted) for run_id, wanted in steps.items()), _connector=Q.OR)


def sampled_metrics(steps: Mapping[int, Collection[int]], names: Sequence[str]) -> dict[int, dict[str, Points]]:
    """By run and metric. A step that lacks the metric has no point."""
    found: dict[int, dict[str, Points]] = {run_id: {name: {} for name in names} for run_id in steps}
    rows = StepMetrics.objects.filter(at_steps(steps))
    for run_id, step, *values in rows.values_list("run", "step", *(f"values__{name}" for name in names)):
        for name, value in zip(names, values, strict=True):
            if value is not None:
                found[run_id][name][step] = value
    return found
