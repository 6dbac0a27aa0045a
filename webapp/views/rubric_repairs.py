"""The rubric editor's part in a repair. Its address then names the run and the term."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from rewards.refusals import Refusal
from webapp.access import SignedInRequest
from webapp.actions.repairs import start_repair
from webapp.models import RepairMethod, RubricVersion, Run
from webapp.queries.repair_cases import disagreements, objections
from webapp.queries.repair_labels import run_labels
from webapp.review.scores import rubric_term

_SHOWN = 30


def evidence_at_hand(request: SignedInRequest) -> dict[str, Any] | None:
    run = run_being_repaired(request)
    term = run and rubric_term(run.next_reward_version.spec, request.GET.get("term", ""))
    if not (run and term):
        return None
    labels = run_labels(run)
    found = [one for one in disagreements([term], labels) if one.judge is not None]
    return {"run": run, "objections": objections(labels)[:_SHOWN], "cases": found[:_SHOWN], "found": len(found)}


def after_saving(request: SignedInRequest, version: RubricVersion) -> HttpResponse:
    if (run := run_being_repaired(request)) is None:
        return redirect(version)
    options = {"rubric_version": version.pk, "term": request.GET.get("term", "")}
    try:
        return redirect(start_repair(run, RepairMethod.RUBRIC, request.user, **options))
    except Refusal as refusal:
        messages.warning(request, refusal.message)
        return redirect("improve", run.pk)


def run_being_repaired(request: SignedInRequest) -> Run | None:
    named = request.GET.get("run", "")
    run = Run.objects.filter(pk=named).first() if named.isdecimal() else None
    return run if run and run.is_steered else None
