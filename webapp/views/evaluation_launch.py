"""The form that launches evaluations."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.evaluations import launch_evaluation, launch_with_base
from webapp.candidates import offered_candidates
from webapp.forms.evaluations import ASSESS_SETTINGS, RUN_SETTINGS, EvaluationForm, as_trained, run_named_in
from webapp.models import DatasetVersion, Evaluation, RewardVersion, Split
from webapp.queries.evaluations import key_to_ask_again
from webapp.queries.overlap import expected_overlap
from webapp.queries.versions import versions_on_offer
from workers.spec import STARTER_MODEL

_FROM_A_LINK = ("dataset", "reward", "with_base", *ASSESS_SETTINGS, *RUN_SETTINGS)


@allow(RESEARCHERS)
def new_evaluation(request: SignedInRequest) -> HttpResponse:
    if request.method != "POST":
        return _fresh_form(request)
    form = EvaluationForm(request.POST)
    if form.is_valid():
        given = (form.cleaned_data["dataset"], form.cleaned_data["reward"], form.cleaned_data["name"], request.user)
        try:
            if form.base is None:
                return redirect(launch_evaluation(form.candidate, *given, **form.chosen))
            first, second = launch_with_base(form.base, form.candidate, *given, **form.chosen)
            return redirect(reverse("compare_evaluations", query={"first": first.pk, "second": second.pk}))
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "evaluations/new.html", {"form": form})


@allow(RESEARCHERS)
def evaluate_again(request: SignedInRequest, pk: int) -> HttpResponse:
    earlier = get_object_or_404(Evaluation, pk=pk)
    run, settings = earlier.run, earlier.settings.model_dump(include=set(ASSESS_SETTINGS))
    if settings["temperature"] == (settings["samples"] > 1):
        del settings["temperature"]  # It is what Automatic gives.
    settings |= run.spec.model_dump(include=set(RUN_SETTINGS))
    form = EvaluationForm(
        model=key_to_ask_again(earlier), dataset=run.dataset_version_id, reward=run.reward_version_id, **settings
    )
    return render(request, "evaluations/new.html", {"form": form, "earlier": earlier})


@allow(RESEARCHERS)
@require_POST
def check_evaluation(request: SignedInRequest) -> HttpResponse:
    form = EvaluationForm(request.POST)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        dataset, objective = form.cleaned_data["dataset"], form.objective
        positions = objective.positions(dataset.count_in(objective.split))
        context |= {
            "examples": len(positions),
            "answers": len(positions) * objective.samples * (2 if form.base else 1),
            "overlap": expected_overlap(form.candidate.run, dataset, objective.split, positions),
        }
    if form.run and any(request.POST.get(name) != str(value) for name, value in as_trained(form.run).items()):
        context["unlike"] = form.run
    return render(request, "evaluations/_check.html", context)


def _fresh_form(request: SignedInRequest) -> HttpResponse:
    """Starts from what the link names, then from the run behind the model, then from whatever is newest."""
    key = request.GET.get("model") or _newest_checkpoint()
    run = run_named_in(key)
    initial = as_trained(run) if run else {}
    initial |= {name: request.GET[name] for name in _FROM_A_LINK if request.GET.get(name)}
    dataset = versions_on_offer(DatasetVersion, "dataset", str(initial.get("dataset", ""))).first()
    reward = versions_on_offer(RewardVersion, "reward", str(initial.get("reward", ""))).first()
    if dataset is None or reward is None:
        return render(request, "evaluations/prerequisites.html", {"dataset": dataset, "reward": reward})
    initial.setdefault("split", Split.HELD_OUT if dataset.held_out_count else Split.TRAIN)
    initial |= {"model": key, "dataset": dataset.pk, "reward": reward.pk}
    return render(request, "evaluations/new.html", {"form": EvaluationForm(**initial)})


def _newest_checkpoint() -> str:
    return next((choices[0][0] for _, choices in offered_candidates(endpoints=False)), STARTER_MODEL)
