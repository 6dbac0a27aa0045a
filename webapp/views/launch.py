"""The launch form, and the ways into and out of it."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from webapp import sample
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.run_files import import_uploaded
from webapp.actions.runs import launch_run
from webapp.forms.launch import ImportRunForm, LaunchForm
from webapp.forms.sweeps import SweepForm
from webapp.models import DatasetVersion, RewardVersion, Run
from webapp.queries.run_files import run_file
from webapp.queries.runs import finished_run, run_list
from webapp.queries.switches import course_notes
from webapp.queries.versions import versions_on_offer
from webapp.run_checks import require_training
from webapp.sweeping.plans import Start
from webapp.views.downloads import text_download
from webapp.views.methods import own_form
from webapp.views.offered import offered_if
from workers.catalogue import entries
from workers.recipes import recipes
from workers.run_file import RunFile
from workers.spec import STARTER_MODEL, RunSpec


@allow(RESEARCHERS)
def launch(request: SignedInRequest) -> HttpResponse:
    if request.method != "POST":
        return _fresh_form(request)
    form = LaunchForm(request.POST)
    if not form.is_valid():
        return _page(request, form)
    dataset, reward, name = (form.cleaned_data[field] for field in ("dataset", "reward", "name"))
    if "export" in request.POST:
        return text_download("RUN.toml", run_file(form.spec, dataset, reward, name).to_toml())
    if "sweep" in request.POST:
        return render(request, "sweeps/new.html", {"form": SweepForm(Start(form.spec, dataset, reward), name=name)})
    return redirect(launch_run(form.spec, dataset, reward, name, request.user, priority=form.cleaned_data["priority"]))


@allow(RESEARCHERS)
@require_POST
def apply_recipe(request: SignedInRequest) -> HttpResponse:
    fields = render(request, "runs/_launch_fields.html", {"form": LaunchForm.under_recipe(request.POST)})
    return trigger_client_event(fields, "recipe-applied", after="settle")  # The preflight checked the old values.


@allow(RESEARCHERS)
@offered_if(require_training)
def clone(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    name = f"{run.name[:113]} (copy)"
    form = LaunchForm(start=run.spec, name=name, dataset=run.dataset_version_id, reward=run.reward_to_carry_over)
    return _page(request, form, cloned=run, notes=course_notes(run))


@allow(RESEARCHERS)
def import_run(request: SignedInRequest) -> HttpResponse:
    form = ImportRunForm(request.POST, request.FILES) if request.method == "POST" else ImportRunForm()
    if form.is_valid():
        try:
            imported = import_uploaded(form.cleaned_data["run_files"], request.user)
            if not (objective := imported.file.spec.objective).trains:
                raise Refusal(f"“{objective.kind}” trains nothing, so launch it with `gradeloop train`.")
        except Refusal as refusal:
            form.add_error("run_files", refusal.message)
        else:
            inputs = imported.file.inputs
            found = {"dataset": imported.dataset, "reward": imported.reward}
            for part, version in found.items():
                if version is None and getattr(inputs, part):
                    messages.warning(request, f"{getattr(inputs, part)} did not come with the file. Choose a {part}.")
            ids: dict[str, Any] = {part: version and version.pk for part, version in found.items()}
            return _page(request, LaunchForm(start=imported.file.spec, name=inputs.name, **ids), imported=True)
    return render(request, "import_file.html", {"form": form, "noun": "run"})


def _fresh_form(request: SignedInRequest) -> HttpResponse:
    """Starts from what the link names, or the newest dataset and reward. The sample brings its own settings."""
    entry = entries().get(request.GET.get("method", ""))
    if entry and (own := own_form(entry)):
        return redirect(own["href"])
    linked_dataset, linked_reward = request.GET.get("dataset", ""), request.GET.get("reward", "")
    datasets = versions_on_offer(DatasetVersion, "dataset", linked_dataset)
    rewards = versions_on_offer(RewardVersion, "reward", linked_reward)
    dataset, reward = datasets.first(), rewards.first()
    if dataset and (example := entries().get(request.GET.get("example", ""))) and not own_form(example):
        name, chosen = f"Example: {example.title}", reward if linked_reward else None
        form = LaunchForm(start=example.example_run(), name=name, dataset=dataset.pk, reward=chosen)
        return _page(request, form, example=example)
    if entry and entry.reward_is_its_own and entry.reward and not linked_reward:
        reward = _made_of_the_same_terms(entry.reward, rewards) or reward
    earlier = finished_run(request.GET.get("run", ""), "model")
    settings = dict(entry.settings) if entry else {}
    if request.GET.get("recipe") in recipes():
        settings["recipe"] = request.GET["recipe"]
    if earlier:
        settings["model"] = str(earlier.output_path)
    start = RunSpec.model_validate({"model": STARTER_MODEL} | settings)
    if dataset and settings and (reward or earlier or not start.objective.needs_reward):
        # A reward that is optional is left for the user to choose.
        chosen = reward if start.objective.needs_reward or linked_reward else None
        form = LaunchForm(start=start, dataset=dataset.pk, reward=chosen)
        return _page(request, form, method=entry)
    if dataset is None or reward is None:
        return render(request, "runs/prerequisites.html", {"dataset": dataset, "reward": reward})
    if not linked_dataset and (played := _latest_to_play_for(reward)):
        form = LaunchForm(start=played.spec, dataset=played.dataset_version_id, reward=reward.pk)
        return _page(request, form, cloned=played)
    if dataset.dataset.name != sample.DATASET_NAME or dataset.created_by:
        return _page(request, LaunchForm(dataset=dataset.pk, reward=reward.pk))
    file = RunFile.from_toml(sample.RUN_FILE.read_bytes())
    reward = rewards.filter(reward__name=sample.REWARD_NAME).first() or reward
    return _page(
        request, LaunchForm(start=file.spec, dataset=dataset.pk, reward=reward.pk), is_sample=reward.created_by is None
    )


def _latest_to_play_for(reward: RewardVersion) -> Run | None:
    """The defaults have no environment, so a reward that reads episodes would be refused with them."""
    if not any(term.needs().episodes for term in reward.spec.terms):
        return None
    runs = run_list(archived=False).filter(reward_version__reward=reward.reward_id).order_by("-pk")
    return next((run for run in runs if run.objective.trains and run.spec.has_episodes), None)


def _made_of_the_same_terms(wanted: RewardSpec, offered: Iterable[RewardVersion]) -> RewardVersion | None:
    kinds = {term.kind for term in wanted.terms}
    return next((one for one in offered if kinds <= {term["kind"] for term in one.definition["terms"]}), None)


def _page(request: SignedInRequest, form: LaunchForm, **context: Any) -> HttpResponse:
    return render(request, "runs/launch.html", {"form": form, **context})
