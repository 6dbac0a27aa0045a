"""Makes and changes queues."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from rewards.refusals import Refusal
from webapp.actions.alerts import labels_changed
from webapp.actions.filling import fill_queue, locked_filling
from webapp.actions.sampling import follow_budget, set_plan
from webapp.actions.stock import recount
from webapp.models import Filling, Queue, QueueKind, Run, Stream, User
from webapp.queries.assignments import labels_to_finish
from webapp.queries.queue_settings import check_queue, default_selectors
from webapp.queries.streams import recent_steps
from webapp.review.draws import with_draw
from webapp.review.questions import Questions
from webapp.text import storable

_PACED_BY = ("budget", "audit_share", "overlap")


def create_queue(
    run: Run | None, name: str, questions: Questions, experts: Iterable[User], user: User | None, **settings: Any
) -> Queue:
    """`settings` are the queue's other fields. Steps that the run has done already are drawn on at once."""
    if run:
        settings.setdefault("selectors", default_selectors(run))
    return change_queue(Queue(run=run, created_by=user), name, questions, experts, **settings)


def change_queue(queue: Queue, name: str, questions: Questions, experts: Iterable[User], **settings: Any) -> Queue:
    experts = list(experts)
    with transaction.atomic():
        filling = locked_filling(queue.pk) if queue.pk else Filling()
        before = Queue.objects.get(pk=queue.pk) if queue.pk else None
        queue = Queue.objects.get(pk=queue.pk) if queue.pk else queue
        for field, value in storable(
            {"name": name, "definition": questions.model_dump(mode="json")} | settings
        ).items():
            setattr(queue, Queue._meta.get_field(field).name, value)
        if before and queue.run_id is None and before.overlap != queue.overlap and "budget" not in settings:
            queue.budget = labels_to_finish(queue)
        check_queue(queue, experts, before)
        queue.save()
        queue.experts.set(experts)
        if before and before.overlap != queue.overlap:
            recount(queue)
        if before is None or any(getattr(before, field) != getattr(queue, field) for field in _PACED_BY):
            run = Run.objects.filter(queues=queue).first()
            filling.last_step, filling.targeted_to = run.step if run and run.has_ended else 0, 0
        if before and before.selectors != queue.selectors:
            filling.targeted_to = 0
        if before and before.embedding_model != queue.embedding_model:
            filling.embedding_error = ""
        filling.queue = queue
        filling.save()
        if before and before.questions != questions:  # The audit may now compare something else.
            labels_changed(queue)
    fill_queue(queue)
    return queue


def add_more(queue: Queue, count: int) -> int:
    """Adds random items from the latest steps, and raises the budget to pay for them. Returns how many came."""
    if queue.archived or queue.run_id is None or queue.kind != QueueKind.EXPERTS:
        raise Refusal("Only a run's current queue for experts can draw more items.")
    with transaction.atomic():
        filling = locked_filling(queue.pk)
        before = queue.items.filter(stream=Stream.AUDIT).count()
        queue, run = Queue.objects.get(pk=queue.pk), Run.objects.get(queues=queue)
        follow_budget(queue, run, filling)
        steps, added = recent_steps(queue, run, filling.draws, count)
        if not added:
            raise Refusal("Every stored rollout is in the audit already." if run.step else "The run has no steps yet.")
        set_plan(filling, with_draw(filling.draws, steps[0], steps[-1], added, queue.seed, extra=True))
        queue.budget += added * queue.overlap
        queue.save(update_fields=["budget"])
    fill_queue(queue)
    return queue.items.filter(stream=Stream.AUDIT).count() - before


def archive_queue(queue: Queue, *, archived: bool) -> None:
    """An archived queue is not filled or offered to experts. A restored one catches up."""
    queue.archived = archived
    queue.save(update_fields=["archived"])
    fill_queue(queue)
