"""A researcher's own labels, given beside the scores. They are kept in one queue for each run."""

from uuid import UUID

from django.db import transaction

from webapp.actions.items import add_rollouts, add_turn
from webapp.actions.labels import record_label
from webapp.models import Label, Queue, QueueKind, Rollout, Run, Stream, User
from webapp.queries.rating import direct_questions, direct_queue
from webapp.review.answers import Answers


def rate_rollout(
    rollout: Rollout,
    user: User,
    answers: Answers,
    submission: UUID | None = None,
    seconds: float | None = None,
    turn: int = 0,
) -> Label:
    queue = direct_queue(rollout.group.run) or _start_queue(rollout, user)
    why = f"Rated by {user.username} on the dashboard."
    item, _ = add_turn(queue, rollout, turn, why) if turn else add_rollouts(queue, [rollout], Stream.MANUAL, why=why)
    return record_label(item, user, answers, blind=False, submission=submission, seconds=seconds)


@transaction.atomic
def _start_queue(rollout: Rollout, user: User) -> Queue:
    run = Run.objects.select_for_update(no_key=True).get(pk=rollout.group.run_id)  # Or two first ratings make two.
    return direct_queue(run) or Queue.objects.create(
        name="Rated from the dashboard",
        kind=QueueKind.DIRECT,
        run=run,
        definition=direct_questions(rollout).model_dump(mode="json"),
        blind=False,
        budget=0,
        audit_share=0,
        created_by=user,
    )
