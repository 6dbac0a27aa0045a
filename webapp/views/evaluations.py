"""Lists of evaluations, and one's results."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.archiving import set_archived
from webapp.actions.runs import resume_run, stop_run
from webapp.evaluating.summary import Diagnosis
from webapp.forms.searching import found_in
from webapp.models import Evaluation, Run, RunState
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.evaluation_summary import summary_of
from webapp.queries.evaluations import evaluation_list, evaluations_of, has_figures, progress_of, whole_evaluations
from webapp.queries.logs import attempt_logs
from webapp.queries.overlap import training_overlap
from webapp.text import storable
from webapp.views.offered import offered_if

_EVALUATIONS_A_PAGE = 50
_LOG_LINES_SHOWN = 30


@allow(RESEARCHERS)
@never_cache
def evaluations(request: SignedInRequest) -> HttpResponse:
    listed = evaluation_list(archived="archived" in request.GET)
    if text := storable(request.GET.get("q", "").strip()):
        names = ("run__name", "candidate", "run__dataset_version__dataset__name", "run__reward_version__reward__name")
        listed = listed.filter(found_in(text, *names))
    return _list_page(request, "evaluations/list.html", listed)


def _require_a_model(run: Run) -> None:
    if run.objective.makes != "model":
        raise Refusal(f"This run ({run.objective.title}) makes no model that can answer, so it has no evaluations.")


@allow(RESEARCHERS)
@never_cache
@offered_if(_require_a_model)
def of_run(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    return _list_page(request, "evaluations/of_run.html", evaluations_of(run), run=run)


def _list_page(request: SignedInRequest, template: str, listed: QuerySet[Evaluation], **context: Any) -> HttpResponse:
    page = Paginator(listed, _EVALUATIONS_A_PAGE).get_page(request.GET.get("page"))
    context |= {"page": page, "any_live": not all(each.is_summarised for each in page)}
    is_fragment = request.htmx and not request.htmx.history_restore_request
    return render(request, "evaluations/_list.html" if is_fragment else template, context)


@allow(RESEARCHERS)
def compare_ticked(request: SignedInRequest) -> HttpResponse:
    """The less trained comes first, so that the difference reads as what training gained."""
    ids = [int(each) for each in request.GET.getlist("ticked") if each.isdecimal() and len(each) < 10]
    ticked = Evaluation.objects.filter(pk__in=ids if len(ids) == 2 else [])
    pair = list(ticked.order_by(F("source").asc(nulls_first=True), "source_step", "pk").values_list("pk", flat=True))
    if len(pair) == 2:
        return redirect(reverse("compare_evaluations", query={"first": pair[0], "second": pair[1]}))
    messages.error(request, "Tick exactly two evaluations to compare them.")
    run = request.GET.get("run", "")
    return redirect("run_evaluations", int(run)) if run.isdecimal() and len(run) < 10 else redirect("evaluations")


@allow(RESEARCHERS)
@never_cache
def evaluation(request: SignedInRequest, pk: int) -> HttpResponse:
    """HTMX asks for the progress alone, until there are figures to show."""
    found = get_object_or_404(whole_evaluations(), pk=pk)
    context: dict[str, Any] = {"evaluation": found, "run": found.run}
    if not has_figures(found):
        template = "evaluations/_progress.html" if request.htmx else "evaluations/results.html"
        return render(request, template, context | {"progress": progress_of(found)})
    if request.htmx:
        return HttpResponseClientRefresh()
    if found.run.state == RunState.FAILED and (logs := attempt_logs(found.run)):
        context["log"] = "\n".join(logs[0].text.splitlines()[-_LOG_LINES_SHOWN:])
    summary = summary_of(found)
    context |= {"summary": summary, "overlap": training_overlap(found), "launch": _next_run(found, summary.diagnosis)}
    return render(request, "evaluations/results.html", context)


def _next_run(found: Evaluation, diagnosis: Diagnosis | None) -> str:
    """The launch form, for the training that the diagnosis suggests."""
    if diagnosis is None or diagnosis.finding == "reliable" or found.settings.endpoint:
        return ""
    query = {"dataset": found.run.dataset_version_id, "reward": found.run.reward_version_id or ""}
    if found.source and found.source_step == found.source.last_step:
        query["run"] = found.source.pk
    return reverse("launch", query=query | {"recipe": "grpo" if diagnosis.finding == "reachable" else "sft"})


@allow(RESEARCHERS)
@never_cache
def log(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(whole_evaluations(), pk=pk)
    context = {"evaluation": found, "run": found.run, "logs": attempt_logs(found.run)}
    return render(request, "runs/log.html", context | {"frame": "evaluations/evaluation_page.html"})


@allow(RESEARCHERS)
@require_POST
def stop(_request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Evaluation, pk=pk)
    stop_run(found.run)
    return redirect(found)


@allow(RESEARCHERS)
@require_POST
def resume(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Evaluation, pk=pk)
    try:
        resume_run(found.run)
    except Refusal as refusal:
        told = {RunState.SUCCEEDED: "It has already finished.", RunState.STOPPING: "Resume it once it has stopped."}
        messages.error(request, told.get(RunState(found.run.state), refusal.message))
    return redirect(found)


@allow(RESEARCHERS)
@require_POST
def archive(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Evaluation, pk=pk)
    try:
        set_archived(found.run, archived="restore" not in request.POST)
        messages.success(request, f"{'Archived' if found.run.archived else 'Restored'} “{found}”.")
    except Refusal:
        messages.error(request, "Stop the evaluation before archiving it.")
    return redirect(found)
