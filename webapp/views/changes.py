"""The audit log's page."""

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from webapp.access import ADMINS, SignedInRequest, allow
from webapp.models import Change, User
from webapp.text import storable

_LINES_A_PAGE = 100


@allow(ADMINS)
def changes(request: SignedInRequest) -> HttpResponse:
    lines = Change.objects.select_related("user")
    words, who = (storable(request.GET.get(name, "")).strip() for name in ("q", "who"))
    if words:
        lines = lines.filter(Q(action__icontains=words) | Q(subject__icontains=words) | Q(address=words))
    if who:
        lines = lines.filter(user__username=who)
    page = Paginator(lines, _LINES_A_PAGE).get_page(request.GET.get("page"))
    return render(
        request, "accounts/changes.html", {"page": page, "words": words, "who": who, "people": User.objects.all()}
    )
