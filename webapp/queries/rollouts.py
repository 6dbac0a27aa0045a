"""Stored groups and rollouts."""

from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import QuerySet

from webapp.models import Group, Rollout, Run, Split

_GROUPS_IN_PANEL = {Split.TRAIN: 8, Split.HELD_OUT: 24}


@dataclass(frozen=True)
class StepGroups:
    step: int
    split: str
    groups: list[Group]
    count: int
    steps: QuerySet[Group, int] = field(repr=False, compare=False)  # Read only for a step that is held in view.

    @cached_property
    def previous(self) -> int | None:
        return self.steps.filter(step__lt=self.step).order_by("-step").first()

    @cached_property
    def next(self) -> int | None:
        return self.steps.filter(step__gt=self.step).order_by("step").first()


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
    shown = list(groups.prefetch_related("rollouts")[: _GROUPS_IN_PANEL[split]])
    count = len(shown) if len(shown) < _GROUPS_IN_PANEL[split] else groups.count()
    return StepGroups(step, split, shown, count, of_split.values_list("step", flat=True))


def latest_groups(run: Run) -> StepGroups:
    """The last step's groups or, before there is one, the starting model's held-out answers."""
    if not run.objective.has_rollouts:
        return step_groups(run, current_groups(run).values_list("step", flat=True).last() or 0, Split.HELD_OUT)
    return step_groups(run, run.step, Split.TRAIN if run.step else Split.HELD_OUT)
