"""What a model has added to a run, and who may decide on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from rewards.additions import extended
from rewards.types import Example
from webapp.models import Addition, AdditionStatus, Run, RunState, Split, User
from webapp.queries.serving import queues_of

WITH_STATUS = {
    AdditionStatus.WAITING: Q(held=True, approved=None),
    AdditionStatus.IN_USE: Q(held=False, approved=None),
    AdditionStatus.APPROVED: Q(approved=True),
    AdditionStatus.REJECTED: Q(approved=False),
}


@dataclass(frozen=True)
class InContext:
    addition: Addition
    before: Example  # With the earlier requirements that count.

    @property
    def after(self) -> Example:
        """A lesson is not for the example that it was learned from."""
        return self.before if self.addition.kind == "lesson" else extended(self.before, [self.addition.content])


def additions_of(run: Run, status: str = "") -> QuerySet[Addition]:
    current = run.additions.filter(superseded=False).select_related("decided_by")
    return current.filter(WITH_STATUS[AdditionStatus(status)]) if status else current


def status_counts(run: Run) -> dict[str, int]:
    counted = {f"{status}_count": Count("pk", filter=which) for status, which in WITH_STATUS.items()}
    return {name.removesuffix("_count"): count for name, count in additions_of(run).aggregate(**counted).items()}


def in_context(run: Run, additions: Iterable[Addition]) -> list[InContext]:
    shown, examples = list(additions), run.examples(Split.TRAIN)
    hardened = {one.example_index for one in shown if one.kind == "requirement"}
    earlier = list(additions_of(run).filter(kind="requirement", example_index__in=hardened).order_by("version"))

    def before(addition: Addition) -> Example:
        own = (one for one in earlier if one.example_index == addition.example_index and one.counts)
        return extended(
            examples[addition.example_index], (one.content for one in own if one.version < addition.version)
        )

    return [InContext(addition, before(addition)) for addition in shown]


def runs_given_to(user: User) -> QuerySet[Run]:
    """Those that they are named an approver of, or label for."""
    named = Run.objects.filter(approvers__user=user).values("pk")
    return Run.objects.filter(Q(pk__in=named) | Q(pk__in=queues_of(user).values("run")), archived=False)


def runs_open_to(user: User) -> QuerySet[Run]:
    return Run.objects.all() if user.can_train else runs_given_to(user)


def runs_waiting_for(user: User) -> QuerySet[Run]:
    """Each with how many additions are `waiting`. A run that has done all its steps could use none."""
    waiting = Q(additions__held=True, additions__approved=None, additions__superseded=False)
    runs = runs_given_to(user).exclude(state=RunState.SUCCEEDED).only("name")
    return runs.annotate(waiting=Count("additions", filter=waiting)).filter(waiting__gt=0).order_by("pk")
