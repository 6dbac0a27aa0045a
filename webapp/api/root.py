"""The API as a whole: its subjects, how JSON is read and written, and which errors become which answers."""

import json
import math
from http import HTTPStatus
from typing import Any, NoReturn

import pydantic_core
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.utils.datastructures import MultiValueDict
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationErrorContext
from ninja.parser import Parser
from ninja.renderers import JSONRenderer

from rewards.refusals import Refusal
from webapp.admission.sizes import form_limit
from webapp.api import (
    account,
    additions,
    comparisons,
    dataset_imports,
    datasets,
    evaluations,
    exports,
    label_imports,
    labels,
    queues,
    results,
    review,
    rewards,
    rubrics,
    runs,
    workers,
)
from webapp.api.errors import error_response, refusal_of
from webapp.artefacts import StoreError
from webapp.artefacts.middleware import reason_for
from webapp.text import storable

_SUBJECTS = (
    *(account, datasets, dataset_imports, rubrics, rewards, runs, results, evaluations, comparisons, exports),
    *(additions, queues, labels, label_imports, review, workers),
)


class _Parser(Parser):
    """Gives only text that both databases can hold, and only numbers that JSON has."""

    def parse_body(self, request: HttpRequest) -> Any:
        return storable(json.loads(request.body, parse_constant=self._refuse, parse_float=self._finite))

    def parse_querydict(self, data: MultiValueDict[str, Any], list_fields: list[str], request: HttpRequest) -> Any:
        return storable(super().parse_querydict(data, list_fields, request))

    @staticmethod
    def _refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a number in JSON, so send null")

    @staticmethod
    def _finite(text: str) -> float:
        if math.isinf(number := float(text)):
            raise ValueError(f"{text[:20]} is too large a number")
        return number


class _Renderer(JSONRenderer):
    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> Any:
        return pydantic_core.to_json(data, inf_nan_mode="null")


class _Api(NinjaAPI):
    def validation_error_from_error_contexts(self, error_contexts: list[ValidationErrorContext[Any]]) -> Any:
        faults = [
            (context.model, error, _is_wrapped(context.model, error["loc"]))
            for context in error_contexts
            for error in context.pydantic_validation_error.errors()
        ]
        return refusal_of(faults)


def _is_wrapped(model: Any, place: tuple[int | str, ...]) -> bool:
    """Whether a fault's place begins with the name of a function's argument, which the client never sent."""
    if model.__ninja_param_source__ == "body":
        return bool(getattr(model, "__read_from_single_attr__", None))
    return len(place) > 1


api = _Api(
    title="Gradeloop",
    version="1",
    description="Send `Authorization: Bearer TOKEN`. An operation's `x-roles` are the roles that may call it.",
    urls_namespace="api",
    openapi_url=None,
    parser=_Parser(),
    renderer=_Renderer(),
)
for subject in _SUBJECTS:
    api.add_router("", subject.router)


@api.exception_handler(Refusal)
def _refused(_request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return error_response(HTTPStatus.UNPROCESSABLE_ENTITY, refusal.message, refusal.field)


@api.exception_handler(StoreError)
def _store_away(request: HttpRequest, error: StoreError) -> HttpResponse:
    return error_response(HTTPStatus.SERVICE_UNAVAILABLE, reason_for(request, error))


@api.exception_handler(HttpError)
def _failed(_request: HttpRequest, error: HttpError) -> HttpResponse:
    if error.status_code == HTTPStatus.BAD_REQUEST and error.__cause__:
        cause = "it is nested too deeply" if isinstance(error.__cause__, RecursionError) else error.__cause__
        return error_response(error.status_code, f"This is not valid JSON: {cause}.")
    return error_response(error.status_code, error.message)


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, _error: RequestDataTooBig) -> HttpResponse:
    return error_response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, form_limit(request.path_info).message)
