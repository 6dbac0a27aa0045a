"""Who may use what. Every view declares its rule, and one that does not is closed to everyone."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from webapp.models import Role, User

View = TypeVar("View", bound=Callable[..., Any])

ANONYMOUS = "anonymous"
ADMINS = frozenset({Role.ADMIN})
RESEARCHERS = ADMINS | {Role.RESEARCHER}
SIGNED_IN = RESEARCHERS | {Role.EXPERT}
ANYONE = SIGNED_IN | {ANONYMOUS}


class SignedInRequest(HttpRequest):
    """The type of a request that has passed a rule other than ANYONE."""

    user: User
    htmx: HtmxDetails


def allow(roles: frozenset[str]) -> Callable[[View], View]:
    def declare(view: View) -> View:
        view.allowed_roles = roles  # type: ignore[attr-defined]
        return view

    return declare


def role_of(user: User | AnonymousUser) -> str:
    return user.role if isinstance(user, User) and user.is_active else ANONYMOUS


class AccessMiddleware(MiddlewareMixin):
    # As the innermost, this keeps those around it on one thread. Each would otherwise change threads twice a request.
    async_capable = False

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        role = role_of(request.user)
        if role in getattr(view, "allowed_roles", ()):
            return None
        if role != ANONYMOUS:
            raise PermissionDenied
        if "HX-Request" in request.headers:  # Otherwise the sign-in page would land inside a fragment.
            return HttpResponseClientRedirect(reverse("sign_in"))
        return redirect_to_login(request.get_full_path())
