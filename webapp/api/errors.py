"""The one shape that every error has."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from django.http import JsonResponse
from pydantic import BaseModel, Field
from pydantic_core import ErrorDetails

from rewards.refusals import Refusal, explain

_FAULTS_NAMED = 10


class Error(BaseModel):
    message: str = Field(description="The cause, written for a person.")
    field: str | None = Field(description="The part of the request at fault, such as `settings.steps`, if one is.")


def error_response(status: HTTPStatus | int, message: str, field: str | None = None) -> JsonResponse:
    return JsonResponse({"message": message, "field": field}, status=status)


@contextmanager
def fields_named(names: Mapping[str, str], otherwise: str = "") -> Iterator[None]:
    """Gives a refusal the name that its field has in the request, in place of the one that it has in a form."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(refusal.message, names.get(refusal.field or "", otherwise or refusal.field)) from None


def refusal_of(faults: list[tuple[type[BaseModel], ErrorDetails, bool]]) -> Refusal:
    """Each fault comes with ninja's model of the parameters, and whether that wraps the part at fault in one more."""
    described = [_described(*fault) for fault in faults[:_FAULTS_NAMED]]
    return Refusal(" ".join(f"{field or 'The body'}: {text}" for field, text in described), described[0][0] or None)


def _described(model: type[BaseModel], error: ErrorDetails, is_wrapped: bool) -> tuple[str, str]:
    place = error["loc"]
    owner: Any = model
    for part in place[:-1]:
        field = owner.model_fields.get(part) if _is_model(owner) else None
        owner = field and field.annotation
    # With the class that owns the setting, the message can offer a near name or a value that works.
    local = error | {"loc": place[-1:] if _is_model(owner) else ()}
    text = explain(local, owner if _is_model(owner) else model)
    if error["type"] == "model_type":
        text = "Must be a JSON object."
    return ".".join(map(str, place[is_wrapped:])), text


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
