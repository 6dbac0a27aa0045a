from typing import Any

from django.db import connection
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rewards.refusals import Refusal
from webapp.access import ADMINS, SignedInRequest, allow
from webapp.actions.purges import confirm_purge, is_stale, look_again, prepare_purge
from webapp.forms.purges import ConfirmPurgeForm
from webapp.models import DatasetVersion, Pipeline, Purge, RewardVersion, Run, Split
from webapp.purging.extent import Extent
from webapp.queries.purges import obstacles
from webapp.views.refusals import refusal_as_message


@allow(ADMINS)
@require_POST
def new_purge(request: SignedInRequest, version_id: int, split: str = "", place: int | None = None) -> HttpResponse:
    version = get_object_or_404(DatasetVersion, pk=version_id)
    if place is not None and split not in Split.values:
        raise Http404
    with refusal_as_message(request):
        return redirect(prepare_purge(version, request.user, split, None if place is None else place - 1))
    return redirect(version)


@allow(ADMINS)
@never_cache
def purge(request: SignedInRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(Purge.objects.select_related("version__dataset", "errand"), pk=pk)
    if "again" in request.POST:
        look_again(shown)
        return redirect(shown)
    form = ConfirmPurgeForm(request.POST if request.method == "POST" else None, shown)
    if form.is_valid():
        try:
            confirm_purge(shown, request.user)
            return redirect(shown)
        except Refusal as refusal:
            form.refuse(refusal)
    context: dict[str, Any] = {"purge": shown, "errand": shown.errand, "form": form}
    context["holds_up_writers"] = connection.vendor == "sqlite"
    if shown.extent:
        context |= _named(shown.extent)
        if not shown.confirmed_at:
            context |= {"obstacles": obstacles(shown.extent), "is_stale": is_stale(shown.extent)}
    return render(request, "purges/_purge.html" if request.htmx else "purges/purge.html", context)


def _named(extent: Extent) -> dict[str, Any]:
    versions = DatasetVersion.objects.select_related("dataset").in_bulk(extent.version_ids)
    return {
        "extent": extent,
        "versions": [(versions[part.version], part) for part in extent.versions],
        "runs": Run.objects.filter(pk__in=extent.runs).only("name"),
        "pipelines": Pipeline.objects.filter(pk__in=extent.pipelines).only("name"),
        "rewards": RewardVersion.objects.filter(pk__in=extent.rewards).select_related("reward"),
    }
