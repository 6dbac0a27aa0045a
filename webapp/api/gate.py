"""Checks the token before a request is routed or read, so that nothing but the schema answers without one."""

from http import HTTPStatus

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from rewards.refusals import Refusal
from webapp.actions.tokens import use_token
from webapp.api.errors import error_response

ROOT = "/api/v1/"
SCHEMA = f"{ROOT}openapi.json"

_CHALLENGE = 'Bearer realm="Gradeloop"'
_CAUSES: dict[int, str] = {
    HTTPStatus.NOT_FOUND: f"There is no such route. {SCHEMA} lists them, and none ends in a slash.",
    HTTPStatus.METHOD_NOT_ALLOWED: "This route does not take that method. The Allow header lists those that it does.",
    HTTPStatus.INTERNAL_SERVER_ERROR: "The server failed. Its log has the cause.",
}


class TokenMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not request.path_info.startswith(ROOT):
            return None
        request.user = AnonymousUser()  # A session's cookie counts for nothing here, so there is no request to forge.
        if request.path_info == SCHEMA and request.method in ("GET", "HEAD"):
            return None
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return _unauthorised("Send “Authorization: Bearer TOKEN”. Make a token on your account page.", _CHALLENGE)
        try:
            request.user = use_token(secret.strip())
        except Refusal as refusal:
            return _unauthorised(refusal.message, f'{_CHALLENGE}, error="invalid_token"')
        request.urlconf = "webapp.api.urls"
        return None

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not request.path_info.startswith(ROOT):
            return response
        status = response.status_code
        if status >= HTTPStatus.BAD_REQUEST and not response.get("Content-Type", "").startswith("application/json"):
            allowed = response.get("Allow")
            response = error_response(status, _CAUSES.get(status, f"{response.reason_phrase}."))
            if allowed:
                response["Allow"] = allowed
        add_never_cache_headers(response)
        return response


def _unauthorised(message: str, challenge: str) -> HttpResponse:
    response = error_response(HTTPStatus.UNAUTHORIZED, message)
    response["WWW-Authenticate"] = challenge
    return response
