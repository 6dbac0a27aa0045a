"""A run's Export tab: its checkpoints, and what has been made of them."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.checkpoints import delete_checkpoint, set_pinned
from webapp.actions.exports import cancel_delivery, delete_export, start_export, start_push
from webapp.forms.exports import NewExportForm, PushForm
from webapp.models import Export, ExportForm, HubPush, Run
from webapp.queries.checkpoints import kept_checkpoints
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.exports import Base, base_of, forms_offered, usage_of
from webapp.queries.storage import disk_use_of
from webapp.run_checks import require_weights
from webapp.views.export_downloads import export_download
from webapp.views.offered import offered_if
from webapp.views.refusals import refusal_as_message

_EXPORTS_A_PAGE = 10
_PUSHES_SHOWN = 5


@allow(RESEARCHERS)
@never_cache
@offered_if(require_weights)
def weights(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    kept = _kept(run)
    form = NewExportForm(run, kept["checkpoints"], request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        try:
            export = start_export(run, form.cleaned_data["step"], form.cleaned_data["form"], request.user)
        except Refusal as refusal:
            form.refuse(refusal)
        else:
            if export.is_ready:
                messages.info(request, "That export has already been made.")
            return redirect("run_weights", pk)
    page = Paginator(run.exports.select_related("errand"), _EXPORTS_A_PAGE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "cards": [_card(export) for export in page], "base": _base(run)}
    return render(request, "exports/weights.html", kept | context)


@allow(RESEARCHERS)
@never_cache
def checkpoints(request: SignedInRequest, pk: int) -> HttpResponse:
    return render(request, "exports/_checkpoints.html", _kept(get_object_or_404(Run, pk=pk)))


@allow(RESEARCHERS)
@require_POST
def pin(request: SignedInRequest, pk: int, step: int, *, pinned: bool) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with refusal_as_message(request):
        set_pinned(run, step, pinned=pinned)
        if request.htmx:
            return render(request, "exports/_checkpoints.html", _kept(run))
    return _reload(request, run)


@allow(RESEARCHERS)
@require_POST
def remove_checkpoint(request: SignedInRequest, pk: int, step: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with refusal_as_message(request):
        delete_checkpoint(run, step)
        messages.success(request, f"The checkpoint at step {step:,} is deleted.")
    return _reload(request, run)


@allow(RESEARCHERS)
@never_cache
def status(request: SignedInRequest, pk: int) -> HttpResponse:
    export = Export.objects.filter(pk=pk).first()
    if export is None:  # Someone has deleted it while this page was waiting for it.
        return HttpResponse()
    response = render(request, "exports/_export.html", {"card": _card(export), "is_open": True})
    return response if export.is_pending else trigger_client_event(response, "export-ended")


@allow(RESEARCHERS)
def download(request: SignedInRequest, pk: int) -> HttpResponseBase:
    export = get_object_or_404(Export, pk=pk)
    with refusal_as_message(request):
        return export_download(export)
    return redirect("run_weights", export.run_id)


@allow(RESEARCHERS)
@require_POST
def retry(request: SignedInRequest, pk: int) -> HttpResponse:
    export = get_object_or_404(Export, pk=pk)
    with refusal_as_message(request):
        start_export(export.run, export.step, export.form, request.user)
    return _reload(request, export.run)


@allow(RESEARCHERS)
@require_POST
def cancel(_request: SignedInRequest, pk: int, *, model: type[Export | HubPush]) -> HttpResponse:
    """Any researcher may, since one merge holds up everyone's. Whatever polls it then shows that it has ended."""
    cancel_delivery(get_object_or_404(model, pk=pk))  # type: ignore[arg-type]
    return HttpResponse(status=204)


@allow(RESEARCHERS)
@require_POST
def remove(request: SignedInRequest, pk: int) -> HttpResponse:
    export = get_object_or_404(Export, pk=pk)
    with refusal_as_message(request):
        delete_export(export)
        messages.success(request, f"The export of step {export.step:,} is deleted.")
    return _reload(request, export.run)


@allow(RESEARCHERS)
@never_cache
def push(request: SignedInRequest, pk: int) -> HttpResponse:
    """The part of an export's card that pushes it. While a push is under way, it has no form and polls itself."""
    export = get_object_or_404(Export, pk=pk)
    form = PushForm(request.POST, auto_id=f"push-{pk}-%s") if request.method == "POST" else None
    if form and form.is_valid():
        asked = form.cleaned_data
        try:
            start_push(
                export, asked["repository"], request.user, private=not asked["public"], overwrite=asked["overwrite"]
            )
        except Refusal as refusal:
            form.refuse(refusal)
        else:
            form = None
    return render(request, "exports/_push.html", {"card": _card(export, form)})


def _kept(run: Run) -> dict[str, Any]:
    return {"run": run, "checkpoints": kept_checkpoints(run), "disk": disk_use_of(run)}


def _card(export: Export, form: PushForm | None = None) -> dict[str, Any]:
    if not export.is_ready:
        return {"export": export}
    pushes = list(export.pushes.select_related("errand")[:_PUSHES_SHOWN])
    unfinished = next((push for push in pushes if not push.finished_at), None)
    # Publishing and replacing are asked for afresh each time.
    initial = {"repository": unfinished.repository} if unfinished else {}
    return {
        "export": export,
        "usage": usage_of(export),
        "pushed": [push for push in pushes if push.finished_at],
        "unfinished": unfinished,
        "form": form or PushForm(initial=initial, auto_id=f"push-{export.pk}-%s"),
    }


def _base(run: Run) -> Base | None:
    try:
        return base_of(run) if ExportForm.ADAPTER in forms_offered(run) else None
    except Refusal:  # An export will fail, and say why.
        return None


def _reload(request: SignedInRequest, run: Run) -> HttpResponse:
    return HttpResponseClientRefresh() if request.htmx else redirect("run_weights", run.pk)
