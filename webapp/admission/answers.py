"""A refusal of a whole request: a page for someone who is browsing, and JSON for scripts, ours or theirs."""

from http import HTTPStatus

from django.http import HttpResponse
from django.template.loader import render_to_string

from webapp.api.errors import error_response
from webapp.api.gate import ROOT

_TITLES: dict[int, str] = {
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "That is too large",
    HTTPStatus.TOO_MANY_REQUESTS: "Too many requests",
    HTTPStatus.SERVICE_UNAVAILABLE: "The database is away",
    HTTPStatus.INSUFFICIENT_STORAGE: "The disk is full",
}


def refusal_response(status: int, message: str, path: str, accept: str) -> HttpResponse:
    if path.startswith(ROOT) or "text/html" not in accept:
        return error_response(status, message)
    context = {"title": _TITLES.get(status, "That request was refused"), "message": message}
    context["outcome"] = "Nothing was changed." if status < HTTPStatus.INTERNAL_SERVER_ERROR else ""
    return HttpResponse(render_to_string("refused.html", context), status=status)
