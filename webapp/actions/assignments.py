"""Hands items to experts, and takes their answers back."""

import random
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from webapp.actions.labels import write_label
from webapp.actions.stock import locked_queue, restock
from webapp.models import Assignment, AssignmentState, Item, Label, Queue, Stream, User
from webapp.queries.plain_sql import column, id_list
from webapp.queries.serving import Outlook
from webapp.review.answers import Answers
from webapp.text import storable


def next_assignment(queue: Queue, expert: User) -> Assignment | None:
    """The one in hand, or else a new lease. None if nothing is left for this expert now."""
    return serve(queue, expert)[0]


@transaction.atomic
def serve(queue: Queue, expert: User) -> tuple[Assignment | None, Outlook]:
    """The next assignment, and the outlook that it was chosen from, so that a page need not count again."""
    queue = locked_queue(queue.pk)
    outlook = Outlook(queue, expert)
    if begun := outlook.begun():
        begun.lease_expires_at = _expiry(queue)
        Assignment.objects.filter(pk=begun.pk).update(lease_expires_at=begun.lease_expires_at)
        return begun, Outlook(queue, expert)
    if (chosen := outlook.choose()) is None:
        return None, outlook
    outlook.left  # noqa: B018 - counted now, while the chosen item is not yet leased.
    item_id, is_repeat = chosen
    item = Item.objects.prefetch_related("replies").get(pk=item_id)
    item.queue = queue
    order = _shuffled(item, item.assignments.filter(expert=expert).first() if is_repeat else None)
    assignment = Assignment.objects.create(
        item=item, expert=expert, is_repeat=is_repeat, order=order, lease_expires_at=_expiry(queue)
    )
    return assignment, outlook


@transaction.atomic
def renew_lease(assignment: Assignment) -> None:
    """Unless it has lapsed and the item has gone to someone else. The expert's answers are still taken then."""
    queue = locked_queue(assignment.item.queue_id)
    held = Assignment.objects.filter(pk=assignment.pk, state=AssignmentState.LEASED).first()
    if held and Outlook(queue, held.expert).can_hold(held):
        Assignment.objects.filter(pk=held.pk).update(lease_expires_at=_expiry(queue))


def note_scores_shown(assignment: Assignment) -> None:
    """The queue may be made blind before the answers come, but what has been seen stays seen."""
    Assignment.objects.filter(pk=assignment.pk).update(saw_scores=True)


@transaction.atomic
def save_draft(assignment: Assignment, values: dict[str, list[str]], submission: UUID | None) -> None:
    locked_queue(assignment.item.queue_id)
    # A draft may be overtaken by the form that it is a draft of.
    if not (submission and Label.objects.filter(submission=submission).exists()):
        Assignment.objects.filter(pk=assignment.pk).update(draft=storable(values))


@transaction.atomic
def submit_answers(
    assignment: Assignment, answers: Answers, submission: UUID | None = None, seconds: float | None = None
) -> Label:
    """Whatever has become of the lease: work that has been done is kept."""
    queue = locked_queue(assignment.item.queue_id)
    Assignment.objects.filter(pk=assignment.pk).update(
        state=AssignmentState.DONE, draft=None, answered_at=timezone.now()
    )
    return write_label(
        queue,
        assignment.item,
        assignment.expert,
        answers,
        blind=queue.blind and not _has_seen_more(assignment),
        kind=assignment.label_kind,
        submission=submission,
        seconds=seconds,
    )


@transaction.atomic
def skip(assignment: Assignment) -> None:
    """Frees the item for others. Its draft stays, and so does a label that was given already."""
    queue = locked_queue(assignment.item.queue_id)
    leased = Assignment.objects.filter(pk=assignment.pk, state=AssignmentState.LEASED)
    if leased.update(state=AssignmentState.SKIPPED, lease_expires_at=timezone.now()):
        restock(queue, [assignment.item_id])


def discard_draft(assignment: Assignment) -> None:
    Assignment.objects.filter(pk=assignment.pk).update(draft=None)


@transaction.atomic
def bring_back_skipped(queue: Queue, expert: User) -> None:
    """As lapsed leases, so that each is served again only if nobody else has taken it."""
    queue = locked_queue(queue.pk)
    skipped = Assignment.objects.filter(queue=queue, expert=expert, state=AssignmentState.SKIPPED)
    item_ids = list(skipped.values_list("item", flat=True))
    skipped.update(state=AssignmentState.LEASED)
    restock(queue, item_ids)


def _expiry(queue: Queue) -> datetime:
    return timezone.now() + timedelta(minutes=queue.lease_minutes)


def _shuffled(item: Item, earlier: Assignment | None) -> list[int]:
    order = list(range(item.replies.count()))
    random.shuffle(order)
    while earlier and len(order) > 1 and order == earlier.order:
        random.shuffle(order)
    return order


def _has_seen_more(assignment: Assignment) -> bool:
    """Its scores, in any queue or on the dashboard where it was picked or rated; or its labels, as its adjudicator."""
    item, expert = assignment.item, assignment.expert
    if expert.can_train and item.stream == Stream.MANUAL:
        return True
    rollouts = id_list(reply.rollout_id for reply in item.replies.all() if reply.rollout_id)
    alike = id_list([item.pk, *column(f"SELECT item_id FROM webapp_reply WHERE rollout_id IN {rollouts}")])
    mine = f"expert_id = %(expert)s AND item_id IN {alike}"
    sighted = f"""SELECT 1 FROM webapp_assignment WHERE {mine} AND saw_scores
        UNION ALL SELECT 1 FROM webapp_label WHERE {mine} AND (kind = 'adjudication' OR 'direct' = (
            SELECT queue.kind FROM webapp_item item JOIN webapp_queue queue ON queue.id = queue_id
            WHERE item.id = item_id
        ))"""
    return bool(column(sighted, expert=expert.pk))
