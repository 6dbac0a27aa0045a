"""What an expert's pages show, and no more: no ids of items or runs, no points, and no scores in a blind queue."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from ninja import Query, Schema, Status
from ninja.errors import HttpError
from pydantic import Field

from webapp.access import SIGNED_IN, SignedInRequest, allow
from webapp.actions import assignments
from webapp.api.answering import checked_answers, in_order_shown
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, Sent, found
from webapp.api.routing import RuledRouter
from webapp.models import Assignment
from webapp.queries.serving import Outlook, queues_of
from webapp.queries.workspace import answered_by, assignments_of, has_come_back, shown_scores
from webapp.review.answers import Answers
from webapp.review.questions import Unit

router = RuledRouter(tags=["review"])


class AskedOut(Schema):
    unit: Unit = Field(description="A pair or a group takes `ranks`.")
    criteria: bool = Field(description="It takes `verdicts`.")
    correctness: bool = Field(description="It takes `correct`.")
    each_correct: bool = Field(description="It takes `correct_replies`.")
    rating_top: int = Field(description="Above 0, it takes a `rating` from 1 to this.")
    tags: list[str]
    spans: bool


class OwnQueueOut(Schema):
    id: int
    name: str
    guidelines: str
    blind: bool
    questions: AskedOut


class OwnProgressOut(Schema):
    done: int
    left: int
    skipped: int
    more_may_come: bool


class AskedCriterionOut(Schema):
    text: str
    polarity: Literal["good", "bad"]
    scale: list[str] = Field(description="Its levels are evenly spaced from 0 to 1. Empty is 1 for yes or 0 for no.")
    met_examples: list[str]
    unmet_examples: list[str]


class ShownScoreOut(Schema):
    value: float | None
    verdicts: list[tuple[str, float]]


class TaskOut(Schema):
    id: UUID
    queue: OwnQueueOut
    prompt: list[dict[str, Any]]
    replies: list[str] = Field(description="Shuffled. Answers count them in this order.")
    reference: str | None = Field(description="Only if the queue shows it.")
    rubric_guidelines: str
    criteria: list[AskedCriterionOut]
    scores: list[ShownScoreOut | None] | None = Field(description="Null in a blind queue.")
    answers: Answers | None = Field(description="Your own, if you have given them.")


class AnsweredOut(Schema):
    id: UUID
    queue_id: int = Field(validation_alias="item.queue_id")
    answered_at: datetime | None


class AnswersIn(Sent):
    answers: Answers
    seconds: float | None = Field(None, ge=0, le=86_400, description="How long it took.")


@router.get("/review/queues", response=Page[OwnQueueOut])
@allow(SIGNED_IN)
def list_own_queues(request: SignedInRequest, paging: Query[Paging]) -> Any:
    return page_of(request, queues_of(request.user).order_by("pk"), paging)


@router.get("/review/queues/{int:id}/progress", response=OwnProgressOut)
@allow(SIGNED_IN)
def get_own_progress(request: SignedInRequest, id: Id) -> Any:
    return Outlook(found(queues_of(request.user), id, noun="open queue of yours with the id"), request.user)


@router.post("/review/queues/{int:id}/next", response={200: TaskOut, 204: None})
@allow(SIGNED_IN)
def take_next_task(request: SignedInRequest, id: Id, bring_back_skipped: bool = False) -> Any:
    """The task in hand, or else a new one, which is held for you for a while. A 204 says that none is left now."""
    queue = found(queues_of(request.user), id, noun="open queue of yours with the id")
    if bring_back_skipped:
        assignments.bring_back_skipped(queue, request.user)
    assignment = assignments.next_assignment(queue, request.user)
    return Status(200, _shown(assignment)) if assignment else Status(204, None)


@router.get("/review/tasks", response=Page[AnsweredOut])
@allow(SIGNED_IN)
def list_answered_tasks(request: SignedInRequest, paging: Query[Paging]) -> Any:
    return page_of(request, answered_by(request.user).prefetch_related(None).order_by("created_at", "pk"), paging)


@router.get("/review/tasks/{uuid:id}", response=TaskOut)
@allow(SIGNED_IN)
def get_task(request: SignedInRequest, id: UUID) -> Any:
    assignment = _own(request, id)
    # A repeat must not be copied from its first answer, nor be known for one.
    if assignment.item.queue.archived or has_come_back(assignment):
        raise HttpError(404, "This task is closed.")
    assignments.renew_lease(assignment)
    return _shown(assignment)


@router.put("/review/tasks/{uuid:id}/answers", response={204: None})
@allow(SIGNED_IN)
def answer_task(request: SignedInRequest, id: UUID, sent: AnswersIn) -> None:
    """Answer all that the queue asks; null is “can't tell”. The same answers again make no second label."""
    assignment = _own(request, id)
    answers = checked_answers(assignment.item, assignment.order, sent.answers)
    assignments.submit_answers(assignment, answers, seconds=sent.seconds)


@router.post("/review/tasks/{uuid:id}/skip", response={204: None})
@allow(SIGNED_IN)
def skip_task(request: SignedInRequest, id: UUID) -> None:
    assignments.skip(_own(request, id))


def _own(request: SignedInRequest, key: UUID) -> Assignment:
    return found(assignments_of(request.user), key, noun="task of yours with the id")


def _shown(assignment: Assignment) -> dict[str, Any]:
    item, queue, label = assignment.item, assignment.item.queue, assignment.label()
    if not queue.blind:
        assignments.note_scores_shown(assignment)
    replies = list(item.replies.all())
    return {
        "id": assignment.pk,
        "queue": queue,
        "prompt": [{"role": message["role"], "content": message["content"]} for message in item.prompt],
        "replies": [replies[position].text for position in assignment.order],
        "reference": item.reference if queue.questions.show_reference else None,
        "rubric_guidelines": item.rubric_guidelines,
        "criteria": item.criteria if queue.questions.criteria else (),
        "scores": None if queue.blind else shown_scores(item, assignment.order),
        "answers": label and in_order_shown(label.answers, assignment.order),
    }
