"""Replays: choosing the steps, and the groups whose order changed."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.replays import retry_replay, start_replay
from webapp.forms.repairs import ReplayForm
from webapp.models import Replay, Run
from webapp.queries.replays import RECENT_STEPS, cost_of, side_by_side, stored_groups, stored_steps
from webapp.repairs.replayed import Replayed
from webapp.run_checks import require_steering
from webapp.views.offered import offered_if
from webapp.views.repairs import about_the_errand

_GROUPS_A_PAGE = 20


@allow(RESEARCHERS)
@never_cache
@offered_if(require_steering)
def new_replay(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    steps = stored_steps(run)
    first, last = steps or (0, 0)
    recent = {"first_step": max(first, last - RECENT_STEPS + 1), "last_step": last}
    given = request.POST if request.method == "POST" else request.GET
    form = ReplayForm({"version": run.next_reward_version.pk, **recent, **given.dict()})
    context: dict[str, Any] = {"run": run, "form": form, "steps": steps}
    if form.is_valid():
        chosen = form.cleaned_data
        try:
            if request.method == "POST":
                return redirect(start_replay(run, user=request.user, **chosen))
        except Refusal as refusal:
            form.refuse(refusal)
        context["cost"] = cost_of(chosen["version"].spec, stored_groups(run, chosen["first_step"], chosen["last_step"]))
    return render(request, "repairs/_cost.html" if request.htmx else "repairs/new_replay.html", context)


@allow(RESEARCHERS)
@never_cache
def replay(request: SignedInRequest, pk: int, replay_id: int) -> HttpResponse:
    work = get_object_or_404(Replay, run=pk, pk=replay_id)
    if response := about_the_errand(request, work, retry_replay):
        return response
    found = Replayed.model_validate(work.result) if work.result is not None else None
    page = Paginator(found.changed if found else [], _GROUPS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "run": work.run,
        "work": work,
        "found": found,
        "page": page,
        "groups": list(side_by_side(list(page))),
        "repair": work.run.repairs.filter(new_version=work.version).first(),
    }
    return render(request, "repairs/replay.html", context)
