"""An expert's own work, and the scores that a queue which is not blind shows them."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from webapp.models import Assignment, AssignmentState, Item, Queue, User
from webapp.review.scores import judge_verdicts


@dataclass(frozen=True)
class ShownScore:
    value: float | None
    verdicts: list[tuple[str, float]]


def assignments_of(expert: User) -> QuerySet[Assignment]:
    mine = Assignment.objects.filter(expert=expert, item__queue__experts=expert)
    return mine.select_related("item__queue", "expert").prefetch_related("item__replies")


def answered_by(expert: User) -> QuerySet[Assignment]:
    """Latest first. Once an item has come back as a repeat, the first answer is out of reach."""
    return _answered(assignments_of(expert).filter(item__queue__archived=False), expert)


def _answered(assignments: QuerySet[Assignment], expert: User) -> QuerySet[Assignment]:
    repeats = Assignment.objects.filter(item=OuterRef("item"), expert=expert, is_repeat=True)
    done = assignments.filter(state=AssignmentState.DONE)
    return done.exclude(Exists(repeats), is_repeat=False).order_by("-answered_at")


def has_come_back(assignment: Assignment) -> bool:
    """Whether it holds a first answer that its repeat must not be copied from."""
    repeats = Assignment.objects.filter(item=assignment.item_id, expert=assignment.expert_id, is_repeat=True)
    return not assignment.is_repeat and repeats.exists()


def undo_target(expert: User, queue: Queue, shown: Assignment | None = None) -> Assignment | None:
    """The label before the one on show, or else the latest."""
    answered = _answered(Assignment.objects.filter(queue=queue, expert=expert), expert)
    return (answered.filter(answered_at__lt=shown.answered_at) if shown and shown.answered_at else answered).first()


def unsaved_edit(expert: User) -> Assignment | None:
    """An answer that was reopened and changed, and then left."""
    return answered_by(expert).filter(draft__isnull=False).prefetch_related(None).first()


def shown_scores(item: Item, order: list[int]) -> list[ShownScore | None]:
    rollouts = [reply.rollout for reply in item.replies.select_related("rollout")]
    scores: list[ShownScore | None] = []
    for rollout in (rollouts[position] for position in order):
        given = judge_verdicts(item.criteria, rollout.terms if rollout else [], item.queue.questions.term)
        verdicts = [(each.text, met) for each, met in zip(item.criteria, given, strict=True) if met is not None]
        scores.append(ShownScore(rollout.reward, verdicts) if rollout else None)
    return scores
