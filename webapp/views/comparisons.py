"""Comparing runs, and two models' answers."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.comparisons import evaluate_both
from webapp.forms.comparisons import EvaluateBothForm
from webapp.forms.evaluations import as_trained
from webapp.models import Evaluation, Run
from webapp.queries.answer_sets import AnswerSet, answer_set
from webapp.queries.blind_tests import blind_tests_of, win_rate
from webapp.queries.compared_runs import Choices, runs_named, side_choices, standings, usual_sides
from webapp.queries.comparisons import compare
from webapp.queries.overlaid_curves import overlaid_curves
from webapp.queries.pairing import CHANGES, Pairing
from webapp.queries.run_differences import differing_settings, run_warnings

_EXAMPLES_A_PAGE = 10
_BLIND_TESTS_SHOWN = 5
_EVALUATIONS_OFFERED = 100


@allow(RESEARCHERS)
@never_cache
def compare_runs(request: SignedInRequest) -> HttpResponse:
    try:
        runs = runs_named(request.GET.getlist("run"))
    except Refusal as refusal:
        return render(request, "comparisons/no_runs.html", {"problem": refusal.message}, status=400)
    listed = standings(runs)
    context = _paired(request, usual_sides(listed))
    context |= {
        "runs": runs,
        "standings": listed,
        "choices": side_choices(runs, context["sides"]),
        "curves": overlaid_curves(runs, request.GET.get("metric", "")),
        "settings": differing_settings(runs),
        "run_warnings": list(run_warnings(runs)),
    }
    context.setdefault("evaluate_url", _evaluate_url_for_runs(runs))
    return render(request, "comparisons/runs.html", context)


@allow(RESEARCHERS)
@never_cache
def compare_evaluations(request: SignedInRequest) -> HttpResponse:
    context = _paired(request, None)
    if request.htmx.target == "answering":
        is_over = "answering" not in context
        return HttpResponseClientRefresh() if is_over else render(request, "comparisons/_answering.html", context)
    context["choices"] = _evaluation_choices(context["sides"])
    context["runs"] = list(dict.fromkeys(side.run for side in context["sides"] if side.step is not None))
    return render(request, "comparisons/evaluations.html", context, status=400 if "problem" in context else 200)


@allow(RESEARCHERS)
def new_comparison(request: SignedInRequest) -> HttpResponse:
    form = EvaluateBothForm(request.POST if request.method == "POST" else None, request.GET)
    if form.is_valid():
        try:
            first, second = evaluate_both(user=request.user, **form.chosen())
            return redirect(reverse("compare_evaluations", query={"first": first.pk, "second": second.pk}))
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "comparisons/new.html", {"form": form})


def _paired(request: SignedInRequest, usual: tuple[AnswerSet, AnswerSet] | None) -> dict[str, Any]:
    """The two that the address names, or else the usual two."""
    keys = [request.GET.get(name, "") for name in ("first", "second")]
    context: dict[str, Any] = {"sides": (), "first_key": keys[0], "second_key": keys[1]}
    try:
        sides = (answer_set(keys[0]), answer_set(keys[1])) if all(keys) else usual
        if sides is None:
            return context
        first, second = sides
        context |= {"sides": sides, "first": first, "second": second, "first_key": first.key, "second_key": second.key}
        context["evaluate_url"] = _evaluate_url(first, second)
        if any(side.step is None and not side.run.has_ended for side in sides):
            return context | {"answering": True}
        return context | _results(request, Pairing(first, second))
    except Refusal as refusal:
        return context | {"problem": refusal.message}


def _results(request: SignedInRequest, pairing: Pairing) -> dict[str, Any]:
    present = [change for change in CHANGES if pairing.counts[change]]
    shown = next(change for change in (request.GET.get("show"), *present, "fixed") if change in CHANGES)
    page = Paginator(pairing.changed(shown), _EXAMPLES_A_PAGE).get_page(request.GET.get("page"))
    tests = blind_tests_of(pairing.first, pairing.second)[:_BLIND_TESTS_SHOWN]
    return {
        "comparison": compare(pairing),
        "pass_mark": pairing.pass_mark,
        "changes": [
            (change, title, pairing.counts[change])
            for change, title in CHANGES.items()
            if change in ("fixed", "broken", shown, *present)
        ],
        "shown": shown,
        "page": page,
        "examples": pairing.side_by_side(list(page)),
        "win_rates": [win_rate(test) for test in tests],
    }


def _evaluate_url(first: AnswerSet, second: AnswerSet) -> str:
    """It starts from how the second was asked."""
    asked = second.asked.model_dump(include={"split", "limit", "samples", "temperature"})
    query = {"first": first.model_key, "second": second.model_key, "reward": second.reward_version.pk}
    return reverse("new_comparison", query=as_trained(second.run) | asked | query)


def _evaluate_url_for_runs(runs: list[Run]) -> str:
    keys = [
        f"run:{run.pk}@{saved.step}"
        for run in runs
        if run.objective.makes == "model" and (saved := run.checkpoints.last())
    ]
    first, second, *_ = [f"run:{runs[0].pk}@0"] * (len(runs) == 1) + [*keys, "", ""]
    query = {"first": first, "second": second}
    return reverse("new_comparison", query=as_trained(runs[0]) | query)


def _evaluation_choices(shown: tuple[AnswerSet, ...]) -> Choices:
    latest = Evaluation.objects.filter(run__archived=False).select_related("run")[:_EVALUATIONS_OFFERED]
    choices = {str(each.pk): f"{each.pk}: {each.run.name}" for each in latest}
    others = {side.key: side.label for side in shown if side.key not in choices}
    return [(name, list(group.items())) for name, group in (("Shown", others), ("Evaluations", choices)) if group]
