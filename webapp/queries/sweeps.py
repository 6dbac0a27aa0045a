"""A sweep's results: each combination of values, as a mean and spread over its seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from webapp.models import HeldOutScore, RewardSwitch, Run, RunState, Sweep
from webapp.queries.runs import ENDED
from webapp.queries.sampled_metrics import Points, at_steps, sampled_metrics, spaced_steps
from webapp.statistics.seeds import Spread, spread_of
from webapp.sweeping.plans import label_of, shown
from webapp.sweeping.settings import value_of

CURVE_POINTS = 60
HELD_OUT, GAIN, REWARD, HELD_OUT_LOSS, LOSS = "held_out", "gain", "reward", "held_out_loss", "loss"
_STEP_METRICS = (REWARD, HELD_OUT_LOSS, LOSS)


@dataclass(frozen=True, eq=False)
class Combination:
    label: str
    values: list[tuple[str, str]]
    runs: list[Run]
    switched: list[Run]  # Another reward scored these, so their figures are left out.
    finals: dict[str, Spread | None]  # By measure, over the runs that finished.
    curves: dict[str, dict[int, Spread]]  # By measure and step, over the runs that got that far.

    @property
    def left_out(self) -> str:
        """The runs that are not in its final figures, and why."""
        reasons = Counter(
            "with a switched reward" if run in self.switched else run.state if run.has_ended else "unfinished"
            for run in self.runs
            if run.state != RunState.SUCCEEDED or run in self.switched
        )
        return ", ".join(f"{count} {reason}" for reason, count in reasons.items())


def sweep_list(*, archived: bool) -> QuerySet[Sweep]:
    def runs_that(condition: Q) -> Count:
        return Count("runs", filter=condition)

    counted = Sweep.objects.filter(archived=archived).annotate(
        run_count=Count("runs"),
        succeeded=runs_that(Q(runs__state=RunState.SUCCEEDED)),
        failed=runs_that(Q(runs__state=RunState.FAILED)),
        stopped=runs_that(Q(runs__state=RunState.STOPPED)),
        ended=runs_that(Q(runs__state__in=ENDED)),
    )
    return counted.select_related("created_by").order_by("-pk")


def combinations(sweep: Sweep) -> list[Combination]:
    """In the order that they were launched."""
    names = [name for name, _ in sweep.axes]
    grouped: dict[tuple[Any, ...], list[Run]] = {}
    for run in sweep.runs.select_related("dataset_version__dataset", "reward_version__reward").order_by("pk"):
        grouped.setdefault(tuple(value_of(run.definition, name) for name in names), []).append(run)
    points = _points({run.pk: _steps_shown(runs) for runs in grouped.values() for run in runs})
    made = RewardSwitch.objects.filter(run__sweep=sweep, from_step__isnull=False)
    switched = set(made.values_list("run", flat=True))

    found = []
    for values, runs in grouped.items():
        counted = [run for run in runs if run.pk not in switched]
        finished = [_finals(points[run.pk], run.step) for run in counted if run.state == RunState.SUCCEEDED]
        measures = (HELD_OUT, *_STEP_METRICS)
        found.append(
            Combination(
                label=label_of(dict(zip(names, values, strict=True))) or "All seeds",
                values=list(zip(names, map(shown, values), strict=True)),
                runs=runs,
                switched=[run for run in runs if run.pk in switched],
                finals={name: spread_of(one[name] for one in finished) for name in (*measures, GAIN)},
                curves={name: _curve([points[run.pk][name] for run in counted]) for name in measures},
            )
        )
    return found


def _steps_shown(runs: Sequence[Run]) -> set[int]:
    """The same for every seed, so that they can be averaged. Some are steps that end in an evaluation."""
    reached, every = max(run.step for run in runs), runs[0].definition["eval_every"]
    evaluations = spaced_steps(reached, CURVE_POINTS // 2, every) if every else []
    last_steps = (run.step for run in runs if run.state == RunState.SUCCEEDED)
    return {0, *spaced_steps(reached, CURVE_POINTS), *evaluations, *last_steps}


def _points(steps: dict[int, set[int]]) -> dict[int, dict[str, Points]]:
    points = sampled_metrics(steps, _STEP_METRICS)
    for metrics in points.values():
        metrics[HELD_OUT] = {}
    for run_id, step, reward in HeldOutScore.objects.filter(at_steps(steps)).values_list("run", "step", "reward"):
        if reward is not None:
            points[run_id][HELD_OUT][step] = reward
    return points


def _finals(points: dict[str, Points], last_step: int) -> dict[str, float | None]:
    finals = {name: by_step.get(last_step) for name, by_step in points.items()}
    start, end = points[HELD_OUT].get(0), finals[HELD_OUT]
    return finals | {GAIN: None if start is None or end is None else end - start}


def _curve(seeds: Sequence[Points]) -> dict[int, Spread]:
    spreads = {step: spread_of(seed.get(step) for seed in seeds) for step in sorted(set().union(*seeds))}
    return {step: spread for step, spread in spreads.items() if spread}
