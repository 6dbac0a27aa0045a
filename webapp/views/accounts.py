"""Signing in, joining, and one's own password and tokens."""

from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rewards.refusals import Refusal
from webapp.access import ANYONE, SIGNED_IN, SignedInRequest, allow
from webapp.actions import accounts
from webapp.actions.tokens import issue_token
from webapp.forms.accounts import JoinForm, PasswordForm, SignInForm
from webapp.forms.tokens import TokenForm

# Someone who came in by a link may have forgotten their password, so they can set one without it.
_CAME_BY_LINK = "came_by_link"

sign_in = allow(ANYONE)(
    auth_views.LoginView.as_view(
        template_name="accounts/sign_in.html", authentication_form=SignInForm, redirect_authenticated_user=True
    )
)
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
    auth.login(request, user)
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
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation})


@allow(SIGNED_IN)
@never_cache
def account(request: SignedInRequest) -> HttpResponse:
    is_for_token = "make_token" in request.POST
    knows_current = request.user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    sent = request.POST if request.method == "POST" and not is_for_token else None
    form = PasswordForm(request.user, sent, knows_current=knows_current)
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
    return render(request, "accounts/account.html", context)
