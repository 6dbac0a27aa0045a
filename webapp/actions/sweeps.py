"""What people do to sweeps."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from rewards.refusals import Refusal
from webapp.actions.notifications import wake_workers
from webapp.actions.runs import launch_run, resume_run, stop_run
from webapp.models import DatasetVersion, RewardVersion, Run, RunState, Sweep, User
from webapp.sweeping.plans import Axes, Start, plan_sweep
from webapp.text import storable
from workers.spec import RunSpec

_LONGEST_NAME = 120


def launch_sweep(
    spec: RunSpec,
    dataset: DatasetVersion,
    reward: RewardVersion | None,
    axes: Axes,
    seeds: Sequence[Any],
    name: str = "",
    user: User | None = None,
    *,
    wake: bool = True,
) -> Sweep:
    """Queues a run for each combination of values and each seed, or none at all."""
    plan = plan_sweep(Start(spec, dataset, reward), axes, seeds)
    values = [[axis, list(dict.fromkeys(variant.values[axis] for variant in plan.variants))] for axis in axes]
    title = storable(name.strip() or f"{' and '.join(axes) or 'Seeds'} on {dataset.dataset.name}")[:_LONGEST_NAME]
    prefix = f"{name.strip()[:40]}: " if name.strip() else ""
    with transaction.atomic():
        sweep = Sweep.objects.create(name=title, created_by=user, axes=values, seeds=plan.seeds)
        # Seed by seed, so that every combination has one result before any has two.
        for seed in plan.seeds:
            for variant in plan.variants:
                ending = f"{', ' * bool(axes)}seed {seed}"
                run_name = (prefix + variant.label)[: _LONGEST_NAME - len(ending)] + ending
                seeded = variant.start.spec.model_copy(update={"seed": seed})
                run = launch_run(seeded, dataset, variant.start.reward, run_name, user, wake=False)
                Run.objects.filter(pk=run.pk).update(sweep=sweep)
        if wake:
            wake_workers()
    return sweep


@transaction.atomic
def stop_sweep(sweep: Sweep) -> None:
    for run in _locked_runs(sweep):
        stop_run(run)


@transaction.atomic
def resume_sweep(sweep: Sweep) -> None:
    """Queues its stopped and failed runs again. One that waits for experts is resumed on its own page."""
    runs = _locked_runs(sweep)
    at_rest = [run for run in runs if run.state in (RunState.STOPPED, RunState.FAILED)]
    if not at_rest:
        raise Refusal("None of its runs is stopped or has failed, so there is nothing to resume.")
    if sweep.archived:
        archive_sweep(sweep, archived=False)
    for run in at_rest:
        resume_run(run)


@transaction.atomic
def archive_sweep(sweep: Sweep, *, archived: bool) -> None:
    """Its runs leave the list of runs with it, and come back with it."""
    if archived and not all(run.has_ended for run in _locked_runs(sweep)):
        raise Refusal("Stop the sweep before archiving it.")
    sweep.runs.update(archived=archived)
    sweep.archived = archived
    sweep.save(update_fields=["archived"])


def _locked_runs(sweep: Sweep) -> list[Run]:
    """All at once, so that a worker cannot start the next while an earlier one is being stopped."""
    return list(sweep.runs.select_for_update().order_by("pk"))
