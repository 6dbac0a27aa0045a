"""The one way that a label is written."""

from typing import Any
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Q

from webapp.actions.alerts import labels_changed
from webapp.actions.stock import locked_queue, restock
from webapp.models import Item, Label, LabelKind, Queue, User
from webapp.review.answers import Answers
from webapp.text import storable


@transaction.atomic
def record_label(
    item: Item,
    rater: User | str,
    answers: Answers,
    *,
    blind: bool,
    kind: LabelKind = LabelKind.FIRST,
    submission: UUID | None = None,
    **details: Any,
) -> Label:
    """Supersedes the rater's label of this kind, or anyone's adjudication. A name stands for someone with no account.

    A submission that comes again with the same answers makes no second label. With other answers it is an edit.
    """
    queue = locked_queue(item.queue_id)  # Or two submissions could both supersede one label.
    return write_label(queue, item, rater, answers, blind=blind, kind=kind, submission=submission, **details)


def write_label(
    queue: Queue,
    item: Item,
    rater: User | str,
    answers: Answers,
    *,
    blind: bool,
    kind: LabelKind,
    submission: UUID | None,
    **details: Any,
) -> Label:
    """`record_label`, for a caller that holds the queue's lock."""
    definition = answers.as_stored()
    expert, name = (rater, rater.username) if isinstance(rater, User) else (None, storable(rater))
    known = list(Label.objects.filter(Q(item=item) | Q(submission=submission) if submission else Q(item=item)))
    sent_before = next((each for each in known if each.submission == submission), None)
    if sent_before and sent_before.item_id == item.pk and sent_before.definition == definition:
        return sent_before
    superseded = {each.supersedes_id for each in known}
    latest = [each for each in known if (each.item_id, each.kind) == (item.pk, kind) and each.pk not in superseded]
    if kind != LabelKind.ADJUDICATION:
        latest = [each for each in latest if (each.expert_id, each.rater) == (expert and expert.pk, name)]
    previous = latest[-1] if latest else None
    if previous and not previous.withdrawn and previous.definition == definition and previous.rater == name:
        restock(queue, [item.pk])  # Its assignment may be newly done.
        return previous
    label = Label.objects.create(
        item=item,
        expert=expert,
        rater=name,
        kind=kind,
        submission=uuid4() if sent_before or not submission else submission,
        supersedes=previous,
        definition=definition,
        # What has been seen stays seen.
        blind=blind and (previous is None or previous.blind),
        stream=item.stream,
        rubric_version_id=item.rubric_version_id,
        **details,
    )
    restock(queue, [item.pk])
    labels_changed(queue)
    return label


@transaction.atomic
def withdraw_label(label: Label) -> None:
    """Does nothing if it has been superseded or withdrawn already."""
    queue = locked_queue(label.item.queue_id)
    if Label.objects.current().filter(pk=label.pk).exists():
        kept = ("item_id", "expert_id", "rater", "kind", "definition", "blind", "stream", "rubric_version_id")
        Label.objects.create(supersedes=label, withdrawn=True, **{name: getattr(label, name) for name in kept})
        restock(queue, [label.item_id])
        labels_changed(queue)
