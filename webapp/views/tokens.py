"""Revoking API tokens, admins' list of them, and the API's reference page."""

from csp.decorators import csp_update
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.access import ADMINS, SIGNED_IN, SignedInRequest, allow
from webapp.actions.tokens import revoke_token
from webapp.content_policy import API_REFERENCE_ADDITIONS
from webapp.models import ApiToken

_TOKENS_A_PAGE = 50


@allow(SIGNED_IN)
@require_POST
def revoke_own(request: SignedInRequest, pk: int) -> HttpResponse:
    _revoke(request, get_object_or_404(request.user.tokens, pk=pk))
    return redirect("account")


@allow(ADMINS)
@never_cache
def everyones(request: SignedInRequest) -> HttpResponse:
    tokens = ApiToken.objects.select_related("user").order_by("user__username", "-pk")
    page = Paginator(tokens, _TOKENS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "accounts/tokens.html", {"page": page})


@allow(ADMINS)
@require_POST
def revoke_anyones(request: SignedInRequest, pk: int) -> HttpResponse:
    _revoke(request, get_object_or_404(ApiToken, pk=pk))
    return redirect("all_tokens")


@allow(SIGNED_IN)
@csp_update(API_REFERENCE_ADDITIONS)
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/api_reference.html")


def _revoke(request: SignedInRequest, token: ApiToken) -> None:
    revoke_token(token)
    messages.success(request, f"Revoked “{token}”. It no longer works.")
