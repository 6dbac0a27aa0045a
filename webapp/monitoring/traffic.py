"""Gives each request an id, and counts, times and logs it."""

import time
import uuid
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Counter, Histogram

from webapp.monitoring.logs import activity, log_context
from webapp.monitoring.request_facts import method_of, route_name, route_pattern

REQUESTS = Counter("gradeloop_http_requests", "Requests answered.", ["route", "method", "status"], registry=None)
SECONDS = Histogram(
    "gradeloop_http_request_duration_seconds",
    "Time until an answer began.",
    ["route"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    registry=None,
)

# Machines ask for these every few seconds.
_PROBES = frozenset({"health", "readiness", "metrics"})


class TrafficMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        request.id = request_id = uuid.uuid4().hex  # type: ignore[attr-defined]
        with log_context(request=request):
            response = self._get_response(request)
            _record(request, response.status_code, time.perf_counter() - started)
        response["X-Request-ID"] = request_id
        return response


def _record(request: HttpRequest, status: int, seconds: float) -> None:
    name, method, pattern = route_name(request), method_of(request), route_pattern(request)
    REQUESTS.labels(name, method, status).inc()
    SECONDS.labels(name).observe(seconds)
    if status != 200 or name not in _PROBES:
        with log_context(method=method, route=pattern, status=status, seconds=round(seconds, 4)):
            activity.info("%s %s %d", method, pattern, status)
