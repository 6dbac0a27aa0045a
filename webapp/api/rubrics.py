from typing import Any

from ninja import Query
from ninja.errors import HttpError
from pydantic import Field

from rewards.criteria import Criterion
from rewards.refusals import Refusal, validated
from rewards.rubric import Rubric
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.cases import rerun_cases
from webapp.actions.rubrics import Overtaken, save_rubric
from webapp.api.errors import fields_named
from webapp.api.paging import Page, Paging
from webapp.api.parts import Id, Name, OptionalName, Sent, found
from webapp.api.routing import RuledRouter
from webapp.api.versions import Archiving, NamedFilter, NamedOut, VersionOut, Versions
from webapp.forms.rubrics import MAX_CRITERIA
from webapp.models import RubricVersion

router = RuledRouter(tags=["rubrics"])
_RUBRICS = Versions(RubricVersion, "rubric")


class RubricVersionOut(VersionOut):
    rubric_id: int
    spec: Rubric = Field(description="A rubric term takes this as its `rubric`.")


class _CriteriaIn(Sent):
    guidelines: str = ""
    criteria: list[Criterion] = Field(examples=[[{"text": "Advises seeing a doctor", "points": 3}]])

    def spec(self) -> Rubric:
        if not 1 <= len(self.criteria) <= MAX_CRITERIA:
            raise Refusal(f"A rubric has from 1 to {MAX_CRITERIA} criteria.", "criteria")
        with fields_named({}, "criteria"):
            return validated(Rubric, {"guidelines": self.guidelines, "criteria": self.criteria}, "The rubric")


class RubricIn(_CriteriaIn):
    name: Name


class RubricVersionIn(_CriteriaIn):
    name: OptionalName = Field("", description="Empty keeps its name.")
    after: int | None = Field(None, description="The number of the latest version that you have seen.")


@router.get("/rubrics", response=Page[NamedOut[RubricVersionOut]])
@allow(RESEARCHERS)
def list_rubrics(request: SignedInRequest, wanted: Query[NamedFilter]) -> Any:
    return _RUBRICS.page_of_owners(request, wanted)


@router.post("/rubrics", response={201: RubricVersionOut})
@allow(RESEARCHERS)
def create_rubric(request: SignedInRequest, sent: RubricIn) -> Any:
    return save_rubric(sent.spec(), sent.name, request.user)


@router.get("/rubrics/{int:id}", response=NamedOut[RubricVersionOut])
@allow(RESEARCHERS)
def get_rubric(request: SignedInRequest, id: Id) -> Any:
    return _RUBRICS.with_latest(id)


@router.patch("/rubrics/{int:id}", response=NamedOut[RubricVersionOut])
@allow(RESEARCHERS)
def archive_rubric(request: SignedInRequest, id: Id, change: Archiving) -> Any:
    return _RUBRICS.archive(id, change)


@router.get("/rubrics/{int:id}/versions", response=Page[RubricVersionOut])
@allow(RESEARCHERS)
def list_rubric_versions(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return _RUBRICS.page_of_versions(request, id, paging)


@router.post("/rubrics/{int:id}/versions", response={201: RubricVersionOut})
@allow(RESEARCHERS)
def create_rubric_version(request: SignedInRequest, id: Id, sent: RubricVersionIn) -> Any:
    """The same content as the latest version's gives that version. If one has come since `after`, it is a 409."""
    try:
        version = save_rubric(sent.spec(), sent.name, request.user, into=_RUBRICS.owner_at(id), after=sent.after)
    except Overtaken as overtaken:
        raise HttpError(409, overtaken.message) from None
    rerun_cases(version, request.user)
    return version


@router.get("/rubric-versions/{int:id}", response=RubricVersionOut)
@allow(RESEARCHERS)
def get_rubric_version(request: SignedInRequest, id: Id) -> Any:
    return found(_RUBRICS.all, id)
