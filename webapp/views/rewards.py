from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from rewards.components.reward_model import RewardModel
from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.cases import adopt_cases, rerun_cases
from webapp.actions.rewards import save_reward
from webapp.forms.rewards import ImportRewardForm, RewardForm
from webapp.models import Reward, RewardVersion, RubricVersion
from webapp.queries.cases import rubric_reward
from webapp.queries.fitted import fitted_names, fitted_settings
from webapp.queries.judges import judge_for_page
from webapp.queries.rewards import exported_reward
from webapp.queries.runs import finished_run
from webapp.queries.settings import method_settings
from webapp.queries.versions import latest_versions, version_or_404
from webapp.views.downloads import text_download
from workers.catalogue import entries


@allow(RESEARCHERS)
def rewards(request: SignedInRequest) -> HttpResponse:
    versions = latest_versions(RewardVersion, "reward", archived="archived" in request.GET)
    return render(request, "rewards/list.html", {"versions": versions})


@allow(RESEARCHERS)
def reward(request: SignedInRequest, pk: int, number: int | None = None) -> HttpResponse:
    version = version_or_404(get_object_or_404(Reward, pk=pk).versions.all(), number)
    terms = [
        (term, method_settings(term, without={"name", "weight", *fitted_names(type(term))}), fitted_settings(term))
        for term in version.spec.terms
    ]
    return render(request, "rewards/detail.html", {"version": version, "terms": terms})


@allow(RESEARCHERS)
def download_reward(_request: SignedInRequest, pk: int, number: int) -> HttpResponse:
    version = get_object_or_404(RewardVersion, reward=pk, number=number)
    return text_download(version.file_name, exported_reward(version.spec))


@allow(RESEARCHERS)
def edit_reward(request: SignedInRequest, pk: int | None = None, number: int | None = None) -> HttpResponse:
    start = None if pk is None else get_object_or_404(RewardVersion, reward=pk, number=number)
    if request.method != "POST":
        form = RewardForm(start=start.spec, name=start.reward.name) if start else _new_form(request)
        return _page(request, form, start)
    form = RewardForm(request.POST)
    if not form.is_valid():
        return _page(request, form, start)
    latest = start.reward.versions.first() if start else None
    if latest and request.POST.get("seen", str(latest.number)) != str(latest.number):
        return _page(request, form, start, overtaken_by=latest)
    version = save_reward(form.spec, form.cleaned_data["name"], request.user, into=start.reward if start else None)
    if start is None:
        adopt_cases(version, request.user)
    rerun_cases(version, request.user)
    messages.success(
        request, "The terms are unchanged, so there is no new version." if version == start else f"Saved {version}."
    )
    return redirect(version)


@allow(RESEARCHERS)
def import_reward(request: SignedInRequest) -> HttpResponse:
    """Opens the file in the form, where it can be tried before it is saved."""
    form = ImportRewardForm(request.POST, request.FILES) if request.method == "POST" else ImportRewardForm()
    if not form.is_valid():
        return render(request, "rewards/import.html", {"form": form})

    for judge in form.spec.judges():
        try:
            judge_for_page(judge)
        except Refusal as refusal:
            messages.warning(request, refusal.message)
    return _page(request, RewardForm(start=form.spec, name=form.reward_name), None)


def _new_form(request: SignedInRequest) -> RewardForm:
    if entry := entries().get(request.GET.get("method", "")):
        return RewardForm(start=entry.reward, name=entry.title)
    if run := finished_run(request.GET.get("run", ""), "reward"):
        return RewardForm(start=RewardSpec(terms=(RewardModel(model=str(run.output_path)),)), name=run.name)
    linked = request.GET.get("rubric", "")
    rubric = RubricVersion.objects.filter(pk=linked).first() if linked.isdecimal() else None
    return RewardForm(start=rubric_reward(rubric.spec, {}), name=rubric.rubric.name) if rubric else RewardForm()


def _page(
    request: SignedInRequest, form: RewardForm, start: RewardVersion | None, overtaken_by: RewardVersion | None = None
) -> HttpResponse:
    latest = start.reward.versions.first() if start else None
    seen = overtaken_by.number if overtaken_by else request.POST.get("seen") or (latest and latest.number)
    context = {"form": form, "terms": form.terms, "start": start, "seen": seen, "overtaken_by": overtaken_by}
    return render(request, "rewards/edit.html", context)
