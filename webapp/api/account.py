"""Who is asking, and what they can name."""

from typing import Any

from ninja import Query, Schema
from pydantic import Field

from webapp.access import RESEARCHERS, SIGNED_IN, SignedInRequest, allow
from webapp.api.paging import Page, Paging, page_of
from webapp.api.routing import RuledRouter
from webapp.models import JudgeEndpoint, Role

router = RuledRouter(tags=["account"])


class UserOut(Schema):
    username: str
    role: Role


class EndpointOut(Schema):
    name: str = Field(description='A reward names it as `"judge": {"name": NAME}`, and a model as `endpoint:NAME`.')
    model: str


@router.get("/me", response=UserOut)
@allow(SIGNED_IN)
def get_own_account(request: SignedInRequest) -> Any:
    return request.user


@router.get("/endpoints", response=Page[EndpointOut])
@allow(RESEARCHERS)
def list_endpoints(request: SignedInRequest, paging: Query[Paging]) -> Any:
    """Those that admins have registered under Judges. No other can be named."""
    return page_of(request, JudgeEndpoint.objects.filter(archived=False).order_by("pk"), paging)
