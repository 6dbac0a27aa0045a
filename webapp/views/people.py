"""Admins' view of accounts and invitations."""

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rewards.refusals import Refusal
from webapp.access import ADMINS, SignedInRequest, allow
from webapp.actions import accounts
from webapp.addresses import public_link
from webapp.forms.accounts import AccessForm, InviteForm
from webapp.models import Invitation, Role, User
from webapp.views.refusals import refusal_as_message

_NEW_LINK = "new_invitation_link"


@allow(ADMINS)
@never_cache
def people(request: SignedInRequest) -> HttpResponse:
    form = InviteForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        path = reverse("join", args=[accounts.invite(request.user, **form.cleaned_data)])
        request.session[_NEW_LINK] = public_link(request, path)
        return redirect("people")  # So that a reload does not make a second invitation.
    return _page(request, form, link=request.session.pop(_NEW_LINK, None))


@allow(ADMINS)
@require_POST
@never_cache
def make_reset_link(request: SignedInRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(User, pk=user_id)
    try:
        path = reverse("reset_password", args=[accounts.issue_reset_link(request.user, person)])
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("people")
    # With no redirect, which would need the link in the stored session. A reload replaces it.
    return _page(request, InviteForm(), link=public_link(request, path), reset_for=person)


def _page(request: SignedInRequest, form: InviteForm, link: str | None, reset_for: User | None = None) -> HttpResponse:
    context = {
        "form": form,
        "link": link,
        "reset_for": reset_for,
        "people": User.objects.all(),
        "roles": Role.choices,
        "invitations": accounts.open_invitations().order_by("-pk"),
    }
    return render(request, "accounts/people.html", context)


@allow(ADMINS)
@require_POST
def change_access(request: SignedInRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(User, pk=user_id)
    form = AccessForm(request.POST)
    if not form.is_valid():
        return HttpResponseBadRequest("There is no such role.")
    with refusal_as_message(request):
        accounts.change_access(person, **form.cleaned_data)
        messages.success(request, f"Saved {person.username}'s access.")
    return redirect("home" if person == request.user and form.cleaned_data["role"] != Role.ADMIN else "people")


@allow(ADMINS)
@require_POST
def revoke_invitation(_request: SignedInRequest, invitation_id: int) -> HttpResponse:
    accounts.revoke_invitation(get_object_or_404(Invitation, pk=invitation_id))
    return redirect("people")
