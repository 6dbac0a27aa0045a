from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.sweeps import archive_sweep, launch_sweep, resume_sweep, stop_sweep
from webapp.forms.sweeps import SweepForm
from webapp.models import Run, Sweep
from webapp.queries.sweep_page import sweep_page
from webapp.queries.sweeps import sweep_list
from webapp.queries.switches import course_notes
from webapp.sweeping.plans import Start
from webapp.views.refusals import refusal_as_message

_SWEEPS_A_PAGE = 50


@allow(RESEARCHERS)
@never_cache
def sweeps(request: SignedInRequest) -> HttpResponse:
    page = Paginator(sweep_list(archived="archived" in request.GET), _SWEEPS_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "any_live": any(sweep.ended < sweep.run_count for sweep in page)}  # type: ignore[attr-defined]
    return render(request, "sweeps/_list.html" if request.htmx else "sweeps/list.html", context)


@allow(RESEARCHERS)
def new(request: SignedInRequest) -> HttpResponse:
    if request.method != "POST":
        return _from_run(request)
    try:
        form = SweepForm.submitted(request.POST)
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("launch")
    if form.is_valid():
        start, name = form.start, form.cleaned_data["name"]
        try:
            sweep = launch_sweep(
                start.spec, start.dataset, start.reward, form.axes, form.plan.seeds, name, request.user
            )
        except Refusal as refusal:
            form.refuse(refusal)
        else:
            return redirect(sweep)
    return render(request, "sweeps/new.html", {"form": form})


def _from_run(request: SignedInRequest) -> HttpResponse:
    linked = request.GET.get("run", "")
    if not linked:
        messages.info(request, "Set up the run that the sweep starts from, then press “Sweep…” at the bottom.")
        return redirect("launch")
    if not linked.isdecimal() or len(linked) > 18:
        raise Http404
    run = get_object_or_404(Run, pk=linked)
    if not run.objective.trains:
        messages.error(request, f"This run ({run.objective.title}) trains nothing, so there is nothing to sweep.")
        return redirect(run)
    form = SweepForm(Start(run.spec, run.dataset_version, run.reward_to_carry_over))
    return render(request, "sweeps/new.html", {"form": form, "source": run, "notes": course_notes(run)})


@allow(RESEARCHERS)
@require_POST
def preview(request: SignedInRequest) -> HttpResponse:
    try:
        form = SweepForm.submitted(request.POST)
    except Refusal as refusal:
        return render(request, "sweeps/_plan.html", {"refusal": refusal.message})
    context = {"plan": form.plan} if form.is_valid() else {"refusal": form.first_error()}
    return render(request, "sweeps/_plan.html", context | {"form": form})


@allow(RESEARCHERS)
@never_cache
def sweep(request: SignedInRequest, pk: int) -> HttpResponse:
    context = sweep_page(get_object_or_404(Sweep, pk=pk))
    return render(request, "sweeps/_results.html" if request.htmx else "sweeps/sweep.html", context)


@allow(RESEARCHERS)
@require_POST
def stop(_request: SignedInRequest, pk: int) -> HttpResponse:
    sweep = get_object_or_404(Sweep, pk=pk)
    stop_sweep(sweep)
    return redirect(sweep)


@allow(RESEARCHERS)
@require_POST
def resume(request: SignedInRequest, pk: int) -> HttpResponse:
    sweep = get_object_or_404(Sweep, pk=pk)
    with refusal_as_message(request):
        resume_sweep(sweep)
    return redirect(sweep)


@allow(RESEARCHERS)
@require_POST
def archive(request: SignedInRequest, pk: int) -> HttpResponse:
    sweep = get_object_or_404(Sweep, pk=pk)
    with refusal_as_message(request):
        archive_sweep(sweep, archived="restore" not in request.POST)
        messages.success(request, f"{'Archived' if sweep.archived else 'Restored'} “{sweep.name}” and its runs.")
    return redirect(sweep)
