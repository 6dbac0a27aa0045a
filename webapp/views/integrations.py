"""Admins' view of the webhook. Its address is a secret, so the page says only whether it is set."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from webapp.access import ADMINS, SignedInRequest, allow
from webapp.actions.announcements import announce_test
from webapp.models import Announcement, AnnouncementState
from webapp.views.refusals import refusal_as_message

_SHOWN = 30


@allow(ADMINS)
def integrations(request: SignedInRequest) -> HttpResponse:
    recent = list(Announcement.objects.all()[:_SHOWN])
    context = {
        "is_set": bool(settings.ENV.webhook_url),
        "public_url": settings.ENV.public_url,
        "announcements": recent,
        "any_pending": any(each.state == AnnouncementState.PENDING for each in recent),
    }
    return render(request, "integrations/_deliveries.html" if request.htmx else "integrations/page.html", context)


@allow(ADMINS)
@require_POST
def send_test(request: SignedInRequest) -> HttpResponse:
    with refusal_as_message(request):
        announce_test(request.user)
    return redirect("integrations")
