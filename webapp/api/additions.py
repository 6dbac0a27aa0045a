"""What a model has added to a run, and decisions on it."""

from datetime import datetime
from typing import Any

from ninja import Query, Schema
from pydantic import Field

from rewards.additions import AdditionKind
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.additions import decide_addition
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, Sent, found
from webapp.api.routing import RuledRouter
from webapp.api.runs import RUNS
from webapp.models import AdditionStatus
from webapp.queries.additions import InContext, additions_of, in_context

router = RuledRouter(tags=["runs"])


class AdditionOut(Schema):
    id: int
    example_index: int
    version: int = Field(description="From 1, for each example.")
    step: int
    kind: AdditionKind
    text: str = Field(description="A requirement, or a lesson.")
    criteria: list[dict[str, Any]]
    turns: list[dict[str, Any]] = Field(description="Those that a pooled sample adds.")
    prompt: list[dict[str, Any]] = Field(description="The example's, with this addition. A lesson leaves it as it is.")
    status: AdditionStatus
    decided_by: str | None
    decided_at: datetime | None
    from_step: int | None = Field(description="The first step that heeded the decision.")


class AdditionFilters(Paging):
    status: AdditionStatus | None = None


class DecisionIn(Sent):
    approved: bool


@router.get("/runs/{int:id}/additions", response=Page[AdditionOut])
@allow(RESEARCHERS)
def list_additions(request: SignedInRequest, id: Id, wanted: Query[AdditionFilters]) -> Any:
    """The prompts, criteria, lessons and samples that a model has added."""
    run = found(RUNS, id)
    rows = additions_of(run, wanted.status or "")
    return page_of(request, rows, wanted, lambda page: map(_shown, in_context(run, page)))


@router.patch("/runs/{int:id}/additions/{int:addition_id}", response=AdditionOut)
@allow(RESEARCHERS)
def decide_on_addition(request: SignedInRequest, id: Id, addition_id: Id, sent: DecisionIn) -> Any:
    """It holds from the next step to begin. Rejecting one that is in use withdraws it."""
    run = found(RUNS, id)
    decided = decide_addition(found(additions_of(run), addition_id), sent.approved, request.user)
    return _shown(in_context(run, [decided])[0])


def _shown(one: InContext) -> dict[str, Any]:
    addition = one.addition
    names = ("id", "example_index", "version", "step", "status", "decided_at", "from_step")
    return {
        **{name: getattr(addition, name) for name in names},
        **addition.content.model_dump(mode="json"),
        "prompt": [message.model_dump() for message in one.after.prompt],
        "decided_by": addition.decided_by and addition.decided_by.username,
    }
