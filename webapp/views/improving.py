"""A run's Improve tab: the repairs on offer, and starting one."""

from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rewards.components.learned_reward import LearnedReward
from rewards.components.rubric import RubricScore
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.judges.corrections import MOST_CASES
from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.repairs import rubric_to_edit, start_repair
from webapp.forms.repairs import LearnedForm, OtherVersionForm
from webapp.models import RepairMethod, Run
from webapp.queries.repair_cases import disagreements, prompted_terms, suggested
from webapp.queries.repair_labels import for_fitting, held_out, run_labels
from webapp.queries.repair_offers import OFFERED, offer
from webapp.run_checks import require_steering
from webapp.views.offered import offered_if

_CASES_LISTED = 100
_HISTORY = 30


@allow(RESEARCHERS)
@never_cache
@offered_if(require_steering)
def improve(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    version, method, refusal = run.next_reward_version, request.POST.get("method", ""), ""
    learned = LearnedForm(request.POST) if method == RepairMethod.LEARNED else None
    other = OtherVersionForm(version, request.POST if method == RepairMethod.OTHER else None)
    try:
        if learned and learned.is_valid():
            return redirect(start_repair(run, method, request.user, **learned.cleaned_data))
        if other.is_valid():
            return redirect(start_repair(run, method, request.user, version=other.cleaned_data["version"].pk))
        if method == RepairMethod.CALIBRATION:
            return redirect(start_repair(run, method, request.user))
    except Refusal as refused:
        refusal = refused.message

    labels = run_labels(run)
    fitting = [label.evidence for label in for_fitting(labels)]
    model = next((term.model for term in version.spec.terms if isinstance(term, LearnedReward)), EMBEDDING_MODEL)
    initial = {"model": model, "rankings": all(each.score is None for each in fitting)}
    context = {
        "run": run,
        "version": version,
        "refusal": refusal,
        "labels": len(labels),
        "fitting": len(fitting),
        "held_out": len(held_out(labels)),
        "has_rankings": any(each.places for each in fitting),
        "offers": {name: offer(name, version.spec, labels) for name in OFFERED},
        "rubric_terms": [term.name for term in version.spec.terms if isinstance(term, RubricScore)],
        "learned": learned or LearnedForm(initial=initial),
        "other": other,
        "repairs": run.repairs.select_related("errand", "created_by", "old_version__reward", "new_version__reward"),
        "replays": run.replays.select_related("errand", "created_by", "version__reward")[:_HISTORY],
    }
    return render(request, "repairs/improve.html", context)


@allow(RESEARCHERS)
@never_cache
@offered_if(require_steering)
def choose_corrections(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    refusal, chosen = "", request.POST.getlist("cases")
    if request.method == "POST":
        try:
            if len(chosen) > MOST_CASES:
                raise Refusal(f"A judge's prompt can take {MOST_CASES} cases. Choose fewer than these {len(chosen)}.")
            return redirect(start_repair(run, RepairMethod.CORRECTIONS, request.user, cases=chosen))
        except Refusal as refused:
            refusal = refused.message

    reward, labels = run.next_reward_version.spec, run_labels(run)
    found = disagreements(prompted_terms(reward), labels)
    best = [one.key for one in suggested(found)]
    context = {
        "run": run,
        "refusal": refusal,
        "unavailable": "" if found else offer(RepairMethod.CORRECTIONS, reward, labels).unavailable,
        "chosen": chosen if request.method == "POST" else best,
        "cases": sorted(found, key=lambda one: one.key not in best)[:_CASES_LISTED],
        "found": len(found),
        "most": MOST_CASES,
    }
    return render(request, "repairs/corrections.html", context)


@allow(RESEARCHERS)
@require_POST
@offered_if(require_steering)
def open_rubric(request: SignedInRequest, pk: int) -> HttpResponse:
    run, term = get_object_or_404(Run, pk=pk), request.POST.get("term", "")
    try:
        version = rubric_to_edit(run, term, request.user)
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("improve", pk)
    editor = reverse("edit_rubric", args=[version.rubric_id, version.number]) if version else reverse("new_rubric")
    return redirect(f"{editor}?{urlencode({'run': pk, 'term': term})}")
