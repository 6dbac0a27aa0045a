"""The stored groups that a replay scores, what that will cost, and how its result is laid out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Max, Min, Prefetch, QuerySet

from rewards.judges.term import JudgedComponent
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup
from webapp.models import Group, Rollout, Run, Split
from webapp.repairs.replayed import ChangedGroup
from webapp.statistics.flips import Flips, places

RECENT_STEPS = 10
_GROUPS_AT_ONCE = 200


@dataclass(frozen=True)
class Cost:
    groups: int
    rollouts: int
    calls: int
    is_estimate: bool


@dataclass(frozen=True)
class Moved:
    rollout: Rollout
    reward: float | None
    old_place: int | None
    new_place: int | None

    @property
    def direction(self) -> str:
        if self.old_place is None or self.new_place is None or self.old_place == self.new_place:
            return ""
        return "up" if self.new_place < self.old_place else "down"


def stored_groups(run: Run, first_step: int = 0, last_step: int | None = None) -> QuerySet[Group]:
    groups = run.groups.filter(split=Split.TRAIN, superseded=False, step__gte=first_step)
    return groups if last_step is None else groups.filter(step__lte=last_step)


def stored_steps(run: Run) -> tuple[int, int] | None:
    found = stored_groups(run).aggregate(first=Min("step"), last=Max("step"))
    return None if found["last"] is None else (found["first"], found["last"])


def to_score(groups: QuerySet[Group]) -> Iterator[tuple[Group, CompletionGroup]]:
    rollouts = Prefetch("rollouts", Rollout.objects.defer("terms"))
    for group in groups.prefetch_related(rollouts).iterator(_GROUPS_AT_ONCE):
        completions = [one.completion for one in group.rollouts.all()]
        yield group, CompletionGroup(group.example(), completions)


def cost_of(reward: RewardSpec, groups: QuerySet[Group]) -> Cost:
    """Of many groups, an evenly spread sample is counted."""
    ids = list(groups.values_list("pk", flat=True))
    judged = [term for term in reward.terms if isinstance(term, JudgedComponent)]
    sample = ids[:: 1 + (len(ids) - 1) // _GROUPS_AT_ONCE] if judged and ids else []
    calls = sum(
        term.most_calls(group)
        for _, group in to_score(groups.filter(pk__in=sample))
        for term in judged
        if term.applies_to(group.example)
    )
    rollouts = Rollout.objects.filter(group__in=groups).count()
    return Cost(len(ids), rollouts, round(calls * len(ids) / max(len(sample), 1)), 0 < len(sample) < len(ids))


def side_by_side(changed: Sequence[ChangedGroup]) -> Iterator[tuple[Group, Flips, list[Moved]]]:
    """Each group's rollouts in their new order."""
    groups = Group.objects.prefetch_related("rollouts").in_bulk([one.group for one in changed])
    for one in changed:
        if group := groups.get(one.group):
            rollouts = list(group.rollouts.all())
            old = places([rollout.reward for rollout in rollouts])
            rows = map(Moved, rollouts, one.rewards, old, places(one.rewards))
            yield group, one.flips, sorted(rows, key=lambda row: row.new_place or len(rollouts) + 1)
