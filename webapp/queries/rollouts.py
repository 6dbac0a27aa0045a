"""Stored groups and rollouts."""

from dataclasses import dataclass

from django.db.models import QuerySet

from webapp.models import Group, Rollout, Run, Split

_GROUPS_IN_PANEL = {Split.TRAIN: 8, Split.HELD_OUT: 24}


@dataclass(frozen=True)
class StepGroups:
    step: int
    split: str
    groups: list[Group]
    count: int
    previous: int | None
    next: int | None


def current_groups(run: Run) -> QuerySet[Group]:
    return run.groups.filter(superseded=False)


def run_rollouts(run: Run) -> QuerySet[Rollout]:
    superseded = run.groups.filter(superseded=True)  # They are few, where a join would read every group.
    rollouts = Rollout.objects.filter(group_run_id=run.pk).exclude(group__in=superseded)
    return rollouts.select_related("group").order_by("-group_id", "position")


def step_groups(run: Run, step: int, split: Split) -> StepGroups:
    if run.objective.split_read == Split.HELD_OUT:  # It has no others.
        split = Split.HELD_OUT
    of_split = current_groups(run).filter(split=split)
    groups = of_split.filter(step=step)
    steps = of_split.values_list("step", flat=True)
    return StepGroups(
        step=step,
        split=split,
        groups=list(groups.prefetch_related("rollouts")[: _GROUPS_IN_PANEL[split]]),
        count=groups.count(),
        previous=steps.filter(step__lt=step).order_by("-step").first(),
        next=steps.filter(step__gt=step).order_by("step").first(),
    )


def latest_groups(run: Run) -> StepGroups:
    """The last step's groups or, before there is one, the starting model's held-out answers."""
    if not run.objective.has_rollouts:
        return step_groups(run, current_groups(run).values_list("step", flat=True).last() or 0, Split.HELD_OUT)
    return step_groups(run, run.step, Split.TRAIN if run.step else Split.HELD_OUT)
