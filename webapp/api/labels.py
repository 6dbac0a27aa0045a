"""Researchers' view of labels. Experts give theirs through `review`."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet
from ninja import Query, Schema
from pydantic import Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.labels import record_label
from webapp.api.answering import checked_answers
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, Sent, found
from webapp.api.routing import RuledRouter
from webapp.models import Item, Label, LabelKind, Run, Stream
from webapp.queries.label_scope import Scope
from webapp.review.answers import Answers

router = RuledRouter(tags=["labels"])


class LabelOut(Schema):
    id: int
    item_id: int
    queue_id: int
    rater: str
    kind: LabelKind
    answers: Answers = Field(description="Replies are counted in the item's own order.")
    blind: bool = Field(description="No score and no colleague's label was in sight.")
    stream: Stream
    rubric_version_id: int | None
    seconds: float | None
    created_at: datetime
    supersedes_id: int | None
    superseded: bool
    withdrawn: bool


class LabelFilter(Paging):
    run_id: Id | None = None
    queue_id: Id | None = None
    item_id: Id | None = None
    rater: str | None = None
    history: bool = Field(False, description="With those that were superseded or withdrawn.")


class AdjudicationIn(Sent):
    answers: Answers


@router.get("/labels", response=Page[LabelOut])
@allow(RESEARCHERS)
def list_labels(request: SignedInRequest, wanted: Query[LabelFilter]) -> Any:
    labels = _labels(Label.objects.all() if wanted.history else Label.objects.current())
    if wanted.run_id is not None:
        labels = labels.filter(item__queue__in=Scope(found(Run.objects.all(), wanted.run_id, "run_id")).queues)
    chosen = wanted.model_dump(include={"queue_id", "item_id", "rater"}, exclude_none=True)
    return page_of(request, labels.filter(**chosen), wanted)


@router.put("/items/{int:id}/adjudication", response=LabelOut)
@allow(RESEARCHERS)
def adjudicate_item(request: SignedInRequest, id: Id, sent: AdjudicationIn) -> Any:
    """Your decision, which counts in place of the experts' labels. It supersedes any earlier one."""
    item = found(Item.objects.select_related("queue").prefetch_related("replies"), id)
    answers = checked_answers(item, None, sent.answers)
    label = record_label(item, request.user, answers, blind=False, kind=LabelKind.ADJUDICATION)
    return found(_labels(Label.objects.all()), label.pk)


def _labels(labels: QuerySet[Label]) -> QuerySet[Label]:
    successors = Label.objects.filter(supersedes=OuterRef("pk"))
    return labels.annotate(queue_id=F("item__queue"), superseded=Exists(successors)).order_by("pk")
