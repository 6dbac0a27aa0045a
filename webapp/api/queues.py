"""Researchers' view of queues and their items."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import Prefetch, QuerySet
from ninja import Query, Schema, Status
from pydantic import Field, field_validator

from rewards.criteria import Criterion
from rewards.learning import EMBEDDING_MODEL
from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import queues as actions
from webapp.actions.chosen_items import send_rollout
from webapp.api.errors import fields_named
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import AuthoredOut, Id, Name, Sent, Username, found
from webapp.api.routing import RuledRouter
from webapp.api.versions import Archiving
from webapp.forms.queues import LONGEST_TAG, MOST_TAGS
from webapp.model_names import model_for_page
from webapp.models import Item, Queue, QueueKind, Reply, Rollout, Run, Stream, User
from webapp.queries.assignments import current_queues
from webapp.queries.queue_progress import listed
from webapp.queries.queue_settings import default_questions
from webapp.review.answers import Answers
from webapp.review.questions import Questions
from webapp.run_checks import require_scored_rollouts

router = RuledRouter(tags=["labels"])


class QueueOut(AuthoredOut):
    id: int
    name: str
    kind: QueueKind
    archived: bool
    run_id: int | None
    experts: list[Username]
    guidelines: str
    questions: Questions
    blind: bool
    overlap: int
    budget: int
    audit_share: float
    selectors: list[str]
    item_count: int
    label_count: int


class QueueIn(Sent):
    name: Name = Field(description="Experts see it.")
    run_id: Id
    experts: list[str] = Field([], max_length=500, description="Usernames.")
    questions: Questions | None = Field(None, description="Null asks what fits the run's reward.")
    guidelines: str = ""
    blind: bool = True
    overlap: int = Field(1, ge=1, le=100, description="How many experts label each item.")
    repeat_share: float = Field(0, ge=0, le=0.5)
    lease_minutes: int = Field(15, ge=1, le=10_080)
    budget: int = Field(100, ge=0, le=1_000_000, description="In labels.")
    audit_share: float = Field(0.5, ge=0, le=1)
    selectors: list[str] | None = Field(None, description="Null chooses those that fit the run.")
    embedding_model: str = Field(EMBEDDING_MODEL, max_length=500, description="Empty is none.")

    @field_validator("questions")
    @classmethod
    def _tags_fit_the_page(cls, questions: Questions | None) -> Questions | None:
        tags = questions.tags if questions else ()
        usable = {tag for tag in tags if 0 < len(tag) <= LONGEST_TAG and tag == tag.strip() and "," not in tag}
        if len(usable) < len(tags) or len(tags) > MOST_TAGS:
            rule = f"each of 1 to {LONGEST_TAG} characters, with no comma and no space at its ends"
            raise ValueError(f"Use up to {MOST_TAGS} different tags, {rule}.")
        return questions


class QueueFilter(Paging):
    run_id: Id | None = None
    archived: bool = False


class ReplyOut(Schema):
    text: str
    rollout_id: int | None
    reward: float | None

    @staticmethod
    def resolve_reward(reply: Reply) -> float | None:
        return reply.rollout.reward if reply.rollout else None


class ItemOut(Schema):
    id: int
    queue_id: int
    created_at: datetime
    prompt: list[dict[str, Any]]
    reference: str | None
    replies: list[ReplyOut]
    criteria: list[Criterion]
    stream: Stream
    probability: float | None = Field(description="That the random audit drew it.")
    turn: int | None = Field(description="Where it is one turn of an episode: which, from 1.")
    why: str
    gold: Answers | None


class ItemIn(Sent):
    rollout_id: Id
    turn: Annotated[int, Field(ge=0, description="One of the model's turns, from 1. 0 is the whole.")] = 0
    note: Annotated[str, Field(max_length=500, description="For researchers only.")] = ""


@router.get("/queues", response=Page[QueueOut])
@allow(RESEARCHERS)
def list_queues(request: SignedInRequest, wanted: Query[QueueFilter]) -> Any:
    of_run = {} if wanted.run_id is None else {"run": wanted.run_id}
    return page_of(request, _queues().filter(archived=wanted.archived, **of_run), wanted)


@router.post("/queues", response={201: QueueOut})
@allow(RESEARCHERS)
def create_queue(request: SignedInRequest, sent: QueueIn) -> Any:
    """It draws on the steps that the run has done, and on those to come."""
    run = found(Run.objects.all(), sent.run_id, "run_id")
    with fields_named({}, "run_id"):
        require_scored_rollouts(run)
    settings = sent.model_dump(exclude={"name", "run_id", "experts", "questions"}, exclude_none=True)
    with fields_named({}, "embedding_model"):
        settings["embedding_model"] = sent.embedding_model and model_for_page(sent.embedding_model)
    questions, experts = sent.questions or default_questions(run), _people(sent.experts)
    with fields_named({name: f"questions.{name}" for name in Questions.model_fields}):
        return found(_queues(), actions.create_queue(run, sent.name, questions, experts, request.user, **settings).pk)


@router.get("/queues/{int:id}", response=QueueOut)
@allow(RESEARCHERS)
def get_queue(request: SignedInRequest, id: Id) -> Any:
    return found(_queues(), id)


@router.patch("/queues/{int:id}", response=QueueOut)
@allow(RESEARCHERS)
def archive_queue(request: SignedInRequest, id: Id, change: Archiving) -> Any:
    actions.archive_queue(found(Queue.objects.all(), id), archived=change.archived)
    return found(_queues(), id)


@router.get("/queues/{int:id}/items", response=Page[ItemOut])
@allow(RESEARCHERS)
def list_items(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return page_of(request, _items().filter(queue=found(Queue.objects.all(), id)), paging)


@router.post("/queues/{int:id}/items", response={200: ItemOut, 201: ItemOut})
@allow(RESEARCHERS)
def send_rollout_to_queue(request: SignedInRequest, id: Id, sent: ItemIn) -> Any:
    """One of its run's rollouts. It is outside the budget and the audit. One that is there already gives a 200."""
    queue = found(Queue.objects.all(), id)
    if queue.run_id is None or not current_queues().filter(pk=id).exists():
        raise Refusal("Only a run's current queue for experts takes rollouts.")
    rollout = found(
        Rollout.objects.filter(group__run=queue.run_id), sent.rollout_id, "rollout_id", "rollout in its run with the id"
    )
    with fields_named({}, "rollout_id"):
        item, is_new = send_rollout(queue, rollout, request.user, sent.note, sent.turn)
    return Status(201 if is_new else 200, found(_items(), item.pk))


@router.get("/items/{int:id}", response=ItemOut)
@allow(RESEARCHERS)
def get_item(request: SignedInRequest, id: Id) -> Any:
    return found(_items(), id)


def _queues() -> QuerySet[Queue]:
    return listed(Queue.objects.select_related("created_by").order_by("pk"))


def _items() -> QuerySet[Item]:
    return Item.objects.prefetch_related(Prefetch("replies", Reply.objects.select_related("rollout"))).order_by("pk")


def _people(usernames: list[str]) -> list[User]:
    people = list(User.objects.filter(is_active=True, username__in=usernames))
    if unknown := sorted(set(usernames) - {person.username for person in people}):
        raise Refusal(f"There is no active account named “{unknown[0]}”.", "experts")
    return people
