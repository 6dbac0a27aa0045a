"""Switching and forking have pages of their own, where no live update can swap a form that is being filled in."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.runs import resume_run
from webapp.actions.steering import fork_run, switch_reward
from webapp.forms.steering import ForkForm, SwitchForm
from webapp.models import RewardVersion, Run
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.switches import reward_ranges
from webapp.run_checks import require_steering, require_training
from webapp.views.offered import offered_if


@allow(RESEARCHERS)
@never_cache
@offered_if(require_steering)
def switch(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    form = SwitchForm(run, request.POST if request.method == "POST" else None, version=request.GET.get("version"))
    if form.is_valid():
        try:
            _switch(request, run, form.cleaned_data["version"])
            return redirect(run)
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "runs/switch.html", {"run": run, "form": form, "ranges": reward_ranges(run)})


def _switch(request: SignedInRequest, run: Run, version: RewardVersion) -> None:
    # A second press of the button asks for what is already so.
    if version != run.next_reward_version or not run.switches.exists():
        switch_reward(run, version, request.user)
    if request.POST.get("resume"):
        try:
            resume_run(run)
        except Refusal as refusal:
            messages.warning(request, refusal.message)


@allow(RESEARCHERS)
@never_cache
@offered_if(require_training)
def fork(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    data = request.POST if request.method == "POST" else None
    form = ForkForm(run, data, version=request.GET.get("version", ""), step=request.GET.get("step", ""))
    if form.is_valid():
        checkpoint, steps, name = (form.cleaned_data[field] for field in ("checkpoint", "steps", "name"))
        version = form.cleaned_data.get("version", run.reward_version)
        try:
            return redirect(fork_run(run, checkpoint, version, request.user, steps, name=name))
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "runs/fork.html", {"run": run, "form": form, "ranges": reward_ranges(run)})
