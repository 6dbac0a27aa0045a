"""Serving behind a proxy that ends TLS. None of this applies unless GRADELOOP_PUBLIC_URL is https."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponseBase
from django.http.request import split_domain_port
from django.utils.deprecation import MiddlewareMixin

from webapp.env import Environment

_SCHEME = "gradeloop.scheme"  # Not a header's name, so no client can set it.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def https_settings(env: Environment) -> dict[str, Any]:
    if not env.public_url.startswith("https://"):
        return {}
    return {
        "SESSION_COOKIE_SECURE": True,
        "CSRF_COOKIE_SECURE": True,
        "SECURE_PROXY_SSL_HEADER": (_SCHEME, "https"),
        "SECURE_SSL_REDIRECT": True,
        "SECURE_SSL_HOST": urlsplit(env.public_url).netloc,
        "SECURE_REDIRECT_EXEMPT": [r"^(healthz|readyz|metrics)$"],
        "SECURE_HSTS_SECONDS": env.hsts_seconds,
        "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
        "SECURE_HSTS_PRELOAD": True,  # Browsers' lists take only a year or more, so the default enrols nobody.
    }


class SchemeMiddleware(MiddlewareMixin):
    """Goes before Django's SecurityMiddleware, so that it redirects only what a proxy says came by plain HTTP.

    Left alone it would redirect for ever behind a proxy that says nothing, and turn away scripts on the same host.
    """

    def __init__(self, get_response: Any) -> None:
        if not settings.SECURE_SSL_REDIRECT:
            raise MiddlewareNotUsed
        super().__init__(get_response)

    def process_request(self, request: HttpRequest) -> None:
        # The header needs no trust here: a client that forges it only changes its own redirect.
        said_plain = request.headers.get("X-Forwarded-Proto", "").partition(",")[0].strip() == "http"
        # Browsers send Sec-Fetch-Site only to secure addresses, so the inner of two proxies cannot cause a loop.
        if not said_plain or "Sec-Fetch-Site" in request.headers:
            request.META[_SCHEME] = "https"

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        # Past the redirect, a request to another name gets its own scheme back, for its links and its CSRF check.
        if request.get_host().lower().removesuffix(":443") != str(settings.SECURE_SSL_HOST).lower().removesuffix(
            ":443"
        ):
            request.META.pop(_SCHEME, None)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        # It holds for every port, so it would break whatever else is served on the reader's own machine.
        if split_domain_port(request.headers.get("Host", ""))[0] in _LOOPBACK:
            del response["Strict-Transport-Security"]
        return response
