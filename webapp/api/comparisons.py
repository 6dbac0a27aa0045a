"""Two models' answers, paired by example."""

from typing import Any, Literal

from ninja import Query, Schema
from pydantic import Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.api.errors import fields_named
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Sent
from webapp.api.routing import RuledRouter
from webapp.queries.answer_sets import answer_set
from webapp.queries.comparisons import Comparison, compare
from webapp.queries.pairing import Pairing

router = RuledRouter(tags=["evaluations"])

_A_SIDE = "An evaluation's id, or `run:12@30` for the held-out answers that a run wrote at that step."


class Sides(Sent):
    first: str = Field(description=_A_SIDE)
    second: str = Field(description=_A_SIDE)

    def pairing(self) -> Pairing:
        sides = []
        for field in ("first", "second"):
            with fields_named({}, field):
                sides.append(answer_set(getattr(self, field)))
        return Pairing(*sides)


class ChangeFilter(Sides, Paging):
    change: Literal["fixed", "broken", "higher", "lower", "unchanged", "unscored", "unpaired"]


class ComparedAnswerOut(Schema):
    text: str
    truncated: bool
    reward: float | None
    terms: Any
    error: str


class AnsweredExampleOut(Schema):
    index: int
    prompt: list[dict[str, Any]]
    reference: str | None
    answers: list[ComparedAnswerOut]


class ComparedExampleOut(Schema):
    difference: float | None = Field(validation_alias="pair.difference", description="The second's less the first's.")
    first: AnsweredExampleOut | None
    second: AnsweredExampleOut | None


@router.get("/comparison", response=Comparison)
@allow(RESEARCHERS)
def compare_answers(request: SignedInRequest, sides: Query[Sides]) -> Any:
    """The second against the first, with a 95% interval for the paired difference."""
    return compare(sides.pairing())


@router.get("/comparison/examples", response=Page[ComparedExampleOut])
@allow(RESEARCHERS)
def list_changed_examples(request: SignedInRequest, wanted: Query[ChangeFilter]) -> Any:
    """The largest changes come first."""
    pairing = wanted.pairing()
    return page_of(request, pairing.changed(wanted.change), wanted, pairing.side_by_side)
