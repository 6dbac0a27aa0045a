"""Fills a run's queues as it goes. Any number of callers may do so at once, and again."""

from collections.abc import Callable
from typing import Literal

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from pydantic import BaseModel

from webapp.actions.alerts import labels_changed
from webapp.actions.errands import start_errand
from webapp.actions.sampling import follow_budget, sample_next_steps
from webapp.actions.stock import locked_queue, unstock
from webapp.actions.targeting import Embedder, target_next_steps
from webapp.models import Assignment, AssignmentState, ErrandState, Filling, Label, Queue, QueueKind, Run
from webapp.queries.assignments import BUDGETED, current_queues
from webapp.queries.streams import superseded_items
from webapp.queries.targeting import next_batch

# Of each stream, so that neither a page nor the ingest of a run waits long. An errand does the rest.
_BATCHES_AT_ONCE = 12


class FillQueue(BaseModel):
    kind: Literal["fill_queue"] = "fill_queue"
    queue: int


def fill_queues(run_id: int) -> None:
    """Called after each step is stored, outside any transaction."""
    for queue in current_queues().filter(run=run_id):
        fill_queue(queue)


def fill_queue(queue: Queue) -> None:
    """Does what is quick now, and leaves a long backlog or anything that needs embeddings to an errand."""
    if not _is_filled(queue):
        return
    run = Run.objects.get(queues=queue)
    caught_up = any(_sample(queue.pk, run) for _ in range(_BATCHES_AT_ONCE))
    if caught_up and queue.embedding_model:
        caught_up = next_batch(queue, run, Filling.objects.get(queue=queue)) is None
    elif caught_up:
        caught_up = any(target_next_steps(queue, run) for _ in range(_BATCHES_AT_ONCE))
    if not caught_up:
        _leave_to_errand(queue)


def catch_up(queue_id: int, embed: Embedder, report: Callable[[str], None]) -> None:
    """The errand. The audit goes first, because its picks take precedence."""
    while _is_filled(queue := Queue.objects.get(pk=queue_id)):
        report("Choosing items")
        run = Run.objects.get(queues=queue)
        if _sample(queue_id, run) and target_next_steps(queue, run, embed if queue.embedding_model else None):
            return


def locked_filling(queue_id: int) -> Filling:
    return Filling.objects.select_for_update().get_or_create(queue_id=queue_id)[0]


def _is_filled(queue: Queue) -> bool:
    return queue.run_id is not None and queue.kind == QueueKind.EXPERTS and not queue.archived


@transaction.atomic
def _sample(queue_id: int, run: Run) -> bool:
    filling = locked_filling(queue_id)
    queue = Queue.objects.get(pk=queue_id)  # Read under the lock, or an old budget could undo a new one's plan.
    _drop_superseded(queue)
    follow_budget(queue, run, filling)
    is_backfill = filling.audited_to < filling.audit_reached or not filling.audited_to
    caught_up = sample_next_steps(queue, run, filling)
    if is_backfill:  # Probabilities may have changed, and no step is coming to prompt a check.
        labels_changed(queue)
    return caught_up


def _drop_superseded(queue: Queue) -> None:
    """One that is in an expert's hands stays for now, so that their answers are not lost."""
    if not (superseded := list(superseded_items(queue).filter(standing__labels=0).values_list("pk", flat=True))):
        return
    in_hand = Q(lease_expires_at__gt=timezone.now()) | Q(draft__isnull=False)
    unwanted = queue.items.filter(
        ~Exists(Label.objects.filter(item=OuterRef("pk"))),
        ~Exists(Assignment.objects.filter(in_hand, item=OuterRef("pk"), state=AssignmentState.LEASED)),
        stream__in=BUDGETED,
        pk__in=superseded,
        gold__isnull=True,
    )
    locked = locked_queue(queue.pk)  # So that no label or lease comes in between.
    if item_ids := list(unwanted.values_list("pk", flat=True)):
        unstock(locked, item_ids)
        queue.items.filter(pk__in=item_ids).delete()


@transaction.atomic
def _leave_to_errand(queue: Queue) -> None:
    filling = locked_filling(queue.pk)
    # One that is running may have just read the run for the last time, so only one that is still to start will do.
    if not (filling.errand and filling.errand.state == ErrandState.QUEUED):
        filling.errand = start_errand(FillQueue(queue=queue.pk), None)
        filling.save(update_fields=["errand"])
