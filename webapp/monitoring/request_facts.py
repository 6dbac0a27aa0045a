"""What may be said of a request in a log or a metric: nothing that its sender chose freely."""

import re

from django.http import HttpRequest
from django.utils.functional import LazyObject, empty

NO_ROUTE = "unmatched"

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_OF_A_RUN = re.compile(r"(?:/api/v1)?/runs/([0-9]{1,18})(?:/|$)")


def facts_of(request: object) -> dict[str, int | str | None]:
    if not isinstance(request, HttpRequest):
        return {}
    run = _OF_A_RUN.match(request.path_info)
    return {"request_id": getattr(request, "id", None), "user": _user(request), "run": int(run[1]) if run else None}


def method_of(request: HttpRequest) -> str:
    return request.method if request.method in _METHODS else "OTHER"


def route_name(request: HttpRequest) -> str:
    match = request.resolver_match
    if match is None:
        return NO_ROUTE
    return match.view_name if match.url_name else route_pattern(request)


def route_pattern(request: HttpRequest) -> str:
    return f"/{request.resolver_match.route}" if request.resolver_match else NO_ROUTE


def harmless_path(request: HttpRequest) -> str:
    """The path if only ids fill its pattern, and otherwise the pattern."""
    match = request.resolver_match
    if match and all(isinstance(part, int) for part in (*match.args, *match.kwargs.values())):
        return request.path
    return route_pattern(request)


def _user(request: HttpRequest) -> int | None:
    """Only if the request has looked them up already, since what is being logged may be that the database is down."""
    user = getattr(request, "user", None)
    if isinstance(user, LazyObject) and user._wrapped is empty:
        return None
    return getattr(user, "pk", None)
