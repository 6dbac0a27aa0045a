from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.pipeline_archiving import archive_pipeline
from webapp.actions.pipelines import go_on_early, resume_pipeline, stop_pipeline
from webapp.models import Pipeline, PipelineState, Stage
from webapp.queries.diagram import diagram, short_model_name
from webapp.queries.pipelines import pipeline_list, rounds_of, shown_pipelines, standing_of, standings
from webapp.queries.round_scores import round_scores
from webapp.queries.rounds import is_scored
from webapp.queries.stage_details import stage_facts, stage_settings
from webapp.queries.turns import turns
from webapp.queries.wires import Wiring
from webapp.views.refusals import refusal_as_message, reload_with_reason

_PIPELINES_A_PAGE = 50


@allow(RESEARCHERS)
@never_cache
def pipelines(request: SignedInRequest) -> HttpResponse:
    listed = pipeline_list(archived="archived" in request.GET)
    page = Paginator(listed, _PIPELINES_A_PAGE).get_page(request.GET.get("page"))
    rows = standings(list(page))
    return _live(request, "list", {"page": page, "rows": rows, "at_rest": all(row.is_at_rest for row in rows)})


@allow(RESEARCHERS)
@never_cache
def pipeline(request: SignedInRequest, pk: int) -> HttpResponse:
    """With `?round=`, the diagram holds that round. Otherwise it follows the current one."""
    shown = _pipeline(pk)
    taken = turns(shown.stages.all())
    standing, rounds = standing_of(shown, taken), rounds_of(taken)
    reached = max(rounds[-1].number if rounds else 0, 1)
    on_offer = Paginator(range(reached if shown.state == PipelineState.SUCCEEDED else shown.spec.rounds), 1)
    number = on_offer.get_page(request.GET.get("round", reached)).number
    context = {
        "pipeline": shown,
        "model_name": short_model_name(shown.spec.model),
        "standing": standing,
        "at_rest": standing.is_at_rest,
        "diagram": diagram(shown, taken, number),
        "reached": reached,
        "round_links": list(on_offer.get_elided_page_range(number, on_each_side=2, on_ends=1)),
        "is_scored": is_scored(shown),
        "asks_experts": any(each.asks_experts for each in shown.spec.stages),
        "scores": round_scores(rounds),
        "trained_by": rounds[-1].trained_by if rounds else None,
    }
    return _live(request, "pipeline", context)


@allow(RESEARCHERS)
@never_cache
def stage(request: SignedInRequest, pk: int, stage_id: int) -> HttpResponse:
    owner = _pipeline(pk)
    taken = turns(owner.stages.all())
    turn = next((each for each in taken if each.stage.pk == stage_id), None)
    if turn is None:
        raise Http404
    shown, standing = turn.stage, standing_of(owner, taken)
    context = {
        "pipeline": owner,
        "turn": turn,
        "stage": shown,
        "standing": None if shown.is_over else standing,
        "at_rest": shown.is_over or standing.is_at_rest,
        "wires": Wiring(owner, taken, shown.round).into(shown.position),
        "facts": stage_facts(shown),
        "settings": stage_settings(shown),
    }
    return _live(request, "stage", context)


@allow(RESEARCHERS)
@require_POST
def stop(request: SignedInRequest, pk: int) -> HttpResponse:
    stopped = get_object_or_404(Pipeline, pk=pk)
    stop_pipeline(stopped)
    return _after_steering(request, stopped)


@allow(RESEARCHERS)
@require_POST
def resume(request: SignedInRequest, pk: int) -> HttpResponse:
    resumed = get_object_or_404(Pipeline, pk=pk)
    try:
        resume_pipeline(resumed)
    except Refusal as refusal:
        return reload_with_reason(request, refusal, resumed)
    return _after_steering(request, resumed)


@allow(RESEARCHERS)
@require_POST
def go_on(request: SignedInRequest, pk: int, stage_id: int) -> HttpResponse:
    waiting = get_object_or_404(Stage, pipeline=pk, pk=stage_id)
    go_on_early(waiting)
    return _after_steering(request, waiting.pipeline)


@allow(RESEARCHERS)
@require_POST
def archive(request: SignedInRequest, pk: int) -> HttpResponse:
    item, archived = get_object_or_404(Pipeline, pk=pk), "restore" not in request.POST
    with refusal_as_message(request):
        archive_pipeline(item, archived=archived)
        messages.success(request, f"{'Archived' if archived else 'Restored'} “{item.name}”.")
    return redirect(item)


def _pipeline(pk: int) -> Pipeline:
    inputs = ("inputs__dataset_version__dataset", "inputs__reward_version__reward")
    return get_object_or_404(shown_pipelines().prefetch_related(*inputs), pk=pk)


def _live(request: SignedInRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    """A page, or the part of it that HTMX keeps up to date."""
    part = f"pipelines/_{name}.html"
    if request.htmx and not request.htmx.history_restore_request:
        return render(request, "pipelines/_live.html", context | {"part": part})
    return render(request, f"pipelines/{name}.html", context | {"part": part})


def _after_steering(request: SignedInRequest, steered: Pipeline) -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "steered") if request.htmx else redirect(steered)
