"""The checks beside the launch form."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.errands import start_errand
from webapp.forms.launch import LaunchForm
from webapp.models import Errand, ErrandState, Split
from webapp.queries.endpoints import ready_to_run
from webapp.queries.rewards import ready_to_score
from workers.inference import requests

_GROUPS_TRIED = 4


@allow(RESEARCHERS)
@require_POST
def preflight(request: SignedInRequest) -> HttpResponse:
    form = LaunchForm(request.POST)
    if not form.is_valid():
        return render(request, "runs/_preflight.html", {"problem": form.first_error()})
    dataset, reward = form.cleaned_data["dataset"], form.cleaned_data["reward"]
    splits = [Split.TRAIN, Split.HELD_OUT] if dataset.held_out_count else [Split.TRAIN]
    checks = requests.Preflight(
        spec=ready_to_run(form.spec),
        reward=ready_to_score(reward.spec) if reward else None,
        splits=[
            requests.Split(name=one.label.lower(), path=dataset.path(one), longest_prompts=dataset.longest_prompts(one))
            for one in splits
        ],
        groups=_GROUPS_TRIED if "sample" in request.POST else 0,
        known=form.findings,
    )
    return _findings(request, start_errand(checks, request.user, replacing=True))


@allow(RESEARCHERS)
def findings(request: SignedInRequest, errand_id: UUID) -> HttpResponse:
    return _findings(request, get_object_or_404(Errand, pk=errand_id, kind="preflight", created_by=request.user))


def _findings(request: SignedInRequest, errand: Errand) -> HttpResponse:
    found = requests.Findings.model_validate(errand.result if errand.state == ErrandState.DONE else {"findings": []})
    context = {"findings": [*errand.request["known"], *found.findings], "groups": found.groups}
    return render(request, "runs/_preflight.html", context | {"errand": errand, "problem": errand.error})
