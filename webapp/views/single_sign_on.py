"""Signing in, joining and connecting an account through the OpenID Connect provider."""

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from rewards.refusals import Refusal
from webapp.access import ANYONE, SIGNED_IN, SignedInRequest, allow
from webapp.actions.identities import account_of, connect_identity, disconnect_identity
from webapp.single_sign_on import provider_address, vouched_visitor
from webapp.views.accounts import sign_in_as
from webapp.views.refusals import refusal_as_message

_PURPOSE = "single_sign_on"


@allow(ANYONE)
@require_POST
@never_cache
def begin(request: HttpRequest) -> HttpResponse:
    _require_provider()
    try:
        address = provider_address(request)
    except Refusal as refusal:
        return _refused(request, refusal)
    after = request.POST.get("next", "")
    request.session[_PURPOSE] = {
        "connecting": request.user.pk if "connect" in request.POST else None,
        "invitation": request.POST.get("invitation", ""),
        "next": after if after.startswith("/") and url_has_allowed_host_and_scheme(after, None) else "",
    }
    # Not a redirect: our policy lets a form lead only to this site.
    return render(request, "accounts/leaving.html", {"address": address})


@allow(ANYONE)
@require_GET
@never_cache
def finish(request: HttpRequest) -> HttpResponse:
    _require_provider()
    purpose = request.session.pop(_PURPOSE, {})
    try:
        visitor = vouched_visitor(request)
        if request.user.is_authenticated and purpose.get("connecting") == request.user.pk:
            connect_identity(request.user, visitor)
            messages.success(request, f"You can now sign in as “{visitor.name}”, with single sign-on.")
            return redirect("account")
        user = account_of(visitor, purpose.get("invitation", ""))
    except Refusal as refusal:
        return _refused(request, refusal)
    sign_in_as(request, user, "single sign-on")
    return redirect(purpose.get("next") or "home")


@allow(SIGNED_IN)
@require_POST
def disconnect(request: SignedInRequest) -> HttpResponse:
    with refusal_as_message(request):
        disconnect_identity(request.user)
    return redirect("account")


def _require_provider() -> None:
    if not settings.ENV.oidc_issuer:
        raise Http404


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    context = {"title": "You were not signed in", "message": refusal.message}
    return render(request, "accounts/dead_link.html", context, status=400)
