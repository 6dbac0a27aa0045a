"""Signing in, joining, and one's own password and tokens."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rewards.refusals import Refusal
from webapp.access import ANYONE, SIGNED_IN, SignedInRequest, allow
from webapp.actions import accounts
from webapp.actions.changes import record_change
from webapp.actions.tokens import issue_token
from webapp.addresses import client_address
from webapp.forms.accounts import JoinForm, PasswordForm, SignInForm
from webapp.forms.tokens import TokenForm
from webapp.models import Identity

# Someone who came in by a link may have forgotten their password, so they can set one without it.
_CAME_BY_LINK = "came_by_link"


class _SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"
    authentication_form = SignInForm
    redirect_authenticated_user = True

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context) | _offers()

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        sign_in_as(self.request, form.get_user(), "password")
        return redirect(self.get_success_url())

    def form_invalid(self, form: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form), status=429 if form.is_throttled else 200)


def sign_in_as(request: HttpRequest, user: Any, means: str) -> None:
    auth.login(request, user)
    request.session.pop(_CAME_BY_LINK, None)
    record_change(user, "Signed in", user.username, details={"with": means})


def _offers() -> dict[str, bool]:
    return {"offers_single_sign_on": bool(settings.ENV.oidc_issuer)}


sign_in = allow(ANYONE)(_SignIn.as_view())
sign_out = allow(ANYONE)(auth_views.LogoutView.as_view())


@allow(ANYONE)
@require_GET
@never_cache
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    try:
        user = accounts.redeem_sign_in_link(token)
    except Refusal as refusal:
        if request.user.is_authenticated:
            return redirect("home")
        return render(request, "accounts/dead_link.html", {"message": refusal.message}, status=410)
    sign_in_as(request, user, "a sign-in link")
    request.session[_CAME_BY_LINK] = True
    return redirect("home")


@allow(ANYONE)
@never_cache
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = accounts.find_invitation(token)
    if invitation is None:
        return render(request, "accounts/dead_link.html", {"message": accounts.DEAD_INVITATION}, status=410)
    form = JoinForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            user = accounts.accept_invitation(token, form.cleaned_data["username"], form.cleaned_data["password"])
        except Refusal as refusal:
            form.refuse(refusal)
        else:
            auth.login(request, user)
            return redirect("home")
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation, "token": token, **_offers()})


@allow(ANYONE)
@never_cache
def reset_password(request: HttpRequest, token: str) -> HttpResponse:
    """Only sending the form uses the link up, since mail and chat programs open links by themselves."""
    if link := accounts.find_reset_link(token):
        form = PasswordForm(link.user, request.POST if request.method == "POST" else None, knows_current=False)
        if not form.is_valid():
            return render(request, "accounts/reset.html", {"form": form, "link": link})
        with suppress(Refusal):
            sign_in_as(request, accounts.reset_password(token, form.cleaned_data["password"]), "a reset link")
            messages.success(request, f"Your password is set. Sign in with it as “{link.user.username}”.")
            return redirect("home")
    return render(request, "accounts/dead_link.html", {"message": accounts.DEAD_RESET_LINK}, status=410)


@allow(SIGNED_IN)
@never_cache
def account(request: SignedInRequest) -> HttpResponse:
    is_for_token = "make_token" in request.POST
    knows_current = request.user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    sent = request.POST if request.method == "POST" and not is_for_token else None
    form = PasswordForm(request.user, sent, knows_current=knows_current, address=client_address(request))
    if form.is_valid():
        accounts.set_password(request.user, form.cleaned_data["password"])
        auth.update_session_auth_hash(request, request.user)
        request.session.pop(_CAME_BY_LINK, None)
        messages.success(request, f"Your password is set. Sign in with it as “{request.user.username}”.")
        return redirect("home")

    token_form, secret = TokenForm(request.POST if is_for_token else None), None
    if token_form.is_valid():
        # With no redirect, which would need the secret in the stored session. A reload is refused for its name.
        try:
            secret, token_form = issue_token(request.user, **token_form.cleaned_data), TokenForm()
        except Refusal as refusal:
            token_form.refuse(refusal)
    context = {"form": form, "token_form": token_form, "secret": secret, "tokens": request.user.tokens.all()}
    identity = Identity.at_our_provider().filter(user=request.user).first()
    return render(request, "accounts/account.html", {**context, **_offers(), "identity": identity})
