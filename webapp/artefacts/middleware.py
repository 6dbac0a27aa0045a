"""Says why a page cannot be shown, when it needs a file that only the store has."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from webapp.access import RESEARCHERS
from webapp.api.errors import error_response
from webapp.artefacts.store import StoreError


def reason_for(request: HttpRequest, error: StoreError) -> str:
    """Where the store is, and what it said, are not for experts."""
    return (
        error.message if getattr(request.user, "role", "") in RESEARCHERS else "The files for this cannot be reached."
    )


class StoreErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, StoreError):
            return None
        status, message = HTTPStatus.SERVICE_UNAVAILABLE, reason_for(request, error)
        if "text/html" not in request.headers.get("Accept", ""):
            return error_response(status, message)
        context = {
            "title": "The store is away",
            "message": message,
            "outcome": "Nothing is lost. Try again in a moment.",
        }
        return render(request, "refused.html", context, status=status)
