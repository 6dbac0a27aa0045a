from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.candidates import candidate_at
from webapp.forms.diagnostics import DiagnosticForm
from webapp.models import Run
from webapp.queries.blind_spots import ProbeFindings
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.findings import findings_of
from webapp.queries.geometry import GeometryFindings
from webapp.queries.geometry_plots import layer_plot, line_plot
from webapp.queries.runs import summarise
from workers.catalogue import entries
from workers.methods.objectives.diagnostic import Diagnostic
from workers.methods.objectives.weight_geometry import WeightGeometry

_EXAMPLES_A_PAGE = 20
_MODULES_A_PAGE = 28


@allow(RESEARCHERS)
def launch(request: SignedInRequest, form_class: type[DiagnosticForm[Any]], method: str) -> HttpResponse:
    form = form_class(request.POST if request.method == "POST" else None, request.GET)
    if form.is_valid():
        try:
            return redirect("findings", form.launch(request.user).pk)
        except Refusal as refusal:
            form.refuse(refusal)
    context = {"form": form, "entry": entries()[method], "lacking": form.lacking()}
    return render(request, "diagnostics/launch.html", context)


@allow(RESEARCHERS)
@never_cache
def findings(request: SignedInRequest, pk: int) -> HttpResponse:
    """A page whose run has not succeeded asks again, and says what it has seen."""
    run = get_object_or_404(dashboard_runs(), pk=pk)
    if not isinstance(run.objective, Diagnostic):
        raise Http404
    if request.headers.get("X-Sequence") == str(run.sequence):
        return HttpResponse(status=204)
    found = findings_of(run)
    context = {"run": run, "summary": summarise(run), "found": found}
    if isinstance(found, ProbeFindings):
        return render(request, "diagnostics/blind_spot.html", context | _of_a_probe(request, run, found))
    if isinstance(found, GeometryFindings):
        return render(request, "diagnostics/geometry.html", context | _of_geometry(request, run, found))
    return render(request, "diagnostics/findings.html", context)


def _of_a_probe(request: SignedInRequest, run: Run, found: ProbeFindings) -> dict[str, Any]:
    selections = found.selections()
    shown = request.GET.get("show", "") if request.GET.get("show") in selections else ""
    page = Paginator(selections[shown][1], _EXAMPLES_A_PAGE).get_page(request.GET.get("page"))
    return {"selections": selections, "shown": shown, "page": page, "model": candidate_at(run.spec.model)}


def _of_geometry(request: SignedInRequest, run: Run, found: GeometryFindings) -> dict[str, Any]:
    assert isinstance(run.objective, WeightGeometry)
    return {
        "compared": [candidate_at(run.objective.first), candidate_at(run.objective.second)],
        "line_plot": line_plot(found),
        "layer_plot": layer_plot(found),
        "page": Paginator(found.by_module(), _MODULES_A_PAGE).get_page(request.GET.get("page")),
    }


@allow(RESEARCHERS)
def download(_request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    found = findings_of(run)
    if found is None:
        raise Http404
    rows = found.examples if isinstance(found, ProbeFindings) else found.weights.modules
    content = {
        "run": run.pk,
        "state": run.state,
        "findings": found.result(),
        "rows": [row.model_dump() for row in rows],
    }
    return JsonResponse(content, headers={"Content-Disposition": f'attachment; filename="run-{pk}-findings.json"'})
