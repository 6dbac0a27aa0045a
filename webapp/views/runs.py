import tempfile
from dataclasses import replace

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.run_notes import describe_run
from webapp.actions.runs import resume_run, stop_run
from webapp.actions.steering import pause_for_experts
from webapp.forms.rollouts import StepForm
from webapp.forms.runs import DescribeRunForm, RunSearchForm
from webapp.forms.zoom import ZoomForm
from webapp.models import Run, Split
from webapp.queries.chart_points import points_between
from webapp.queries.compared_runs import MOST_RUNS
from webapp.queries.dashboard import dashboard_fragments, dashboard_runs
from webapp.queries.logs import attempt_logs
from webapp.queries.rollouts import step_groups
from webapp.queries.run_files import run_file, write_bundle
from webapp.queries.run_search import in_order, load_model_runs, matching
from webapp.queries.runs import ENDED, run_list
from webapp.queries.settings import run_settings
from webapp.queries.sparklines import sparklines
from webapp.queries.switches import course_notes, reward_ranges
from webapp.run_checks import require_steering
from webapp.views.downloads import chunks_of, streamed_download, text_download
from webapp.views.offered import offered_if
from webapp.views.refusals import reload_with_reason

_RUNS_A_PAGE = 50


@allow(RESEARCHERS)
@never_cache
def runs(request: SignedInRequest) -> HttpResponse:
    form, listed = RunSearchForm(request.GET), run_list(archived="archived" in request.GET)
    found = in_order(matching(listed, form.text, form.state_name, form.tag_name), form.order)
    page = Paginator(found, _RUNS_A_PAGE).get_page(request.GET.get("page"))
    shown = list(page)
    load_model_runs(shown)
    lines = sparklines(shown)
    context = {
        "form": form,
        "page": page,
        "rows": [(run, lines.get(run.pk)) for run in shown],
        "most_compared": MOST_RUNS,
        "any_live": listed.exclude(state__in=ENDED).exists(),  # One that is not shown may yet come to match.
    }
    is_fragment = request.htmx and not request.htmx.history_restore_request
    return render(request, "runs/_list.html" if is_fragment else "runs/list.html", context)


@allow(RESEARCHERS)
def describe(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    form = DescribeRunForm(run, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            describe_run(run, **form.cleaned_data)
        except Refusal as refusal:
            form.refuse(refusal)
        else:
            return redirect(run)
    return render(request, "runs/describe.html", {"run": run, "form": form})


@allow(RESEARCHERS)
@never_cache
def dashboard(request: SignedInRequest, pk: int) -> HttpResponse:
    """With `?step=`, that step's groups are held in view; HTMX asks for just those."""
    run = get_object_or_404(dashboard_runs(), pk=pk)
    if hasattr(run, "evaluation"):  # Its steps answer different examples, so their charts would mislead.
        return redirect(run.evaluation)
    chosen = StepForm(request.GET)
    held = None
    if chosen.is_valid():
        held = step_groups(run, chosen.cleaned_data["step"], Split(chosen.cleaned_data["split"] or Split.TRAIN))
        if chosen.cleaned_data["later"] and held.next is not None:
            held = step_groups(run, held.next, Split(held.split))
    if request.htmx and not request.htmx.history_restore_request:
        fragment = render(request, "runs/_held_groups.html", {"run": run, "held": held})
        return push_url(fragment, f"{request.path}?step={held.step}&split={held.split}" if held else request.path)
    return render(request, "runs/dashboard.html", {"run": run, "held": held, "live": dashboard_fragments(run)})


@allow(RESEARCHERS)
@never_cache
def points(request: SignedInRequest, pk: int) -> HttpResponse:
    """For charts that are zoomed in on the steps from `first` to `last`."""
    run, form = get_object_or_404(Run, pk=pk), ZoomForm(request.GET)
    if not form.is_valid():
        return JsonResponse({"errors": form.errors}, status=400)
    return JsonResponse(points_between(run, *form.steps(run)), json_dumps_params={"separators": (",", ":")})


@allow(RESEARCHERS)
def settings(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    context = {"run": run, "sections": run_settings(run.spec), "ranges": reward_ranges(run)}
    return render(request, "runs/settings.html", context | {"notes": course_notes(run)})


@allow(RESEARCHERS)
@never_cache
def log(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    return render(request, "runs/log.html", {"run": run, "logs": attempt_logs(run)})


@allow(RESEARCHERS)
def download_log(_request: SignedInRequest, pk: int, number: int) -> HttpResponseBase:
    path = artefacts.fetch(get_object_or_404(Run, pk=pk).folder.log_path(number))
    if not path.exists():
        raise Http404
    return streamed_download(f"run-{pk}-attempt-{number}.log", chunks_of(path.open("rb")))


@allow(RESEARCHERS)
def export(_request: SignedInRequest, pk: int, *, with_data: bool) -> HttpResponseBase:
    run = get_object_or_404(Run, pk=pk)
    reward = run.reward_to_carry_over
    file = replace(run_file(run.spec, run.dataset_version, reward, run.name), comments=tuple(course_notes(run)))
    if not with_data:
        return text_download("RUN.toml", file.to_toml())
    bundle = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been streamed.
    write_bundle(bundle, file, run.dataset_version, reward)
    return streamed_download(f"{slugify(run.name) or 'run'}.zip", chunks_of(bundle))


@allow(RESEARCHERS)
@require_POST
def stop(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    stop_run(run)
    return _after_steering(request, run)


@allow(RESEARCHERS)
@require_POST
@offered_if(require_steering)
def pause(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    pause_for_experts(run, f"{request.user} paused it.")
    return _after_steering(request, run)


@allow(RESEARCHERS)
@require_POST
def resume(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    try:
        resume_run(run)
    except Refusal as refusal:
        return reload_with_reason(request, refusal, run)
    return _after_steering(request, run)


def _after_steering(request: SignedInRequest, run: Run) -> HttpResponse:
    # A live page hears of the change through its socket.
    return HttpResponse(status=204) if request.htmx else redirect(run)
