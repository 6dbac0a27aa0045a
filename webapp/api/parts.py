"""What the requests and answers of every subject are made of."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja import Schema
from ninja.errors import HttpError
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from rewards.refusals import Refusal
from webapp.addresses import public_link
from webapp.forms.datasets import within_upload_limit
from webapp.models import Errand, ErrandState

Row = TypeVar("Row", bound=Model)

Id = Annotated[int, Field(ge=0, lt=2**63)]
Step = Annotated[int, Field(ge=0, lt=2**31)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
OptionalName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=120)]
Username = Annotated[str, BeforeValidator(str)]


class Sent(BaseModel):
    """A misspelt setting is refused, where ignoring it would waste a run."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class AuthoredOut(Schema):
    created_at: datetime
    created_by: Username | None = Field(description="Null for what the command line made.")


class ErrandOut(Schema):
    """Work that a worker does. Ask again until it `has_ended`."""

    state: ErrandState
    has_ended: bool
    activity: str
    share_done: float | None
    error: str


def progress_of(errand: Errand | None, *, is_done: bool) -> dict[str, Any]:
    """`is_done` says that its result is saved, which can be a moment before or after the errand's row was read."""
    state = ErrandState.DONE if is_done else errand.state if errand else ErrandState.CANCELLED
    if state == ErrandState.DONE and not is_done:
        state = ErrandState.RUNNING
    is_pending = state in (ErrandState.QUEUED, ErrandState.RUNNING)
    return {
        "state": state,
        "has_ended": not is_pending,
        "activity": errand.activity if errand and is_pending else "",
        "share_done": errand.share_done if errand and is_pending else None,
        "error": errand.error if errand and not is_done else "",
    }


def found(rows: QuerySet[Row], pk: Any, field: str | None = None, noun: str = "") -> Row:
    """One that the path names is not found, and one that a `field` of the body names is refused."""
    row = rows.filter(pk=pk).first()
    if row is None:
        message = f"There is no {noun or rows.model._meta.verbose_name} {pk}."
        raise Refusal(message, field) if field else HttpError(404, message)
    return row


def check_size(file: UploadedFile | None, field: str) -> None:
    try:
        if file:
            within_upload_limit(file)
    except ValidationError as invalid:
        raise Refusal(invalid.messages[0], field) from None


def address_of(request: HttpRequest, path: str) -> str:
    return public_link(request, path)
