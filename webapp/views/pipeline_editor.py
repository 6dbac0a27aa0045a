"""The pipeline form, and the ways into and out of it."""

import tempfile
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.pipeline_files import import_uploaded_pipeline
from webapp.actions.pipelines import amend_pipeline, launch_pipeline
from webapp.forms.pipelines import ImportPipelineForm, PipelineForm
from webapp.forms.stages import stages_on_offer
from webapp.models import DatasetVersion, Pipeline, RewardVersion
from webapp.queries.pipeline_files import FILE_NAME, pipeline_file, write_pipeline_bundle
from webapp.queries.versions import versions_on_offer
from webapp.views.downloads import chunks_of, streamed_download, text_download
from workers.catalogue import entries
from workers.methods.stages.slot import START
from workers.spec import STARTER_MODEL
from workers.staging.file import spec_from
from workers.staging.spec import PipelineSpec
from workers.staging.templates import templates


@allow(RESEARCHERS)
def new(request: SignedInRequest) -> HttpResponse:
    if request.method == "POST":
        return _answer(request, None)
    if "clone" in request.GET:
        return _clone(request, request.GET["clone"])
    if (example := entries().get(request.GET.get("example", ""))) and example.template:
        return _from_template(request, example.template, example.example_pipeline())
    if "template" in request.GET:
        return _from_template(request, request.GET["template"])
    offered = [(name, template, _template_spec(name)) for name, template in templates().items()]
    offered.sort(key=lambda each: len(each[2].stages))  # A newcomer meets the simplest first.
    return render(request, "pipelines/new.html", {"templates": offered})


@allow(RESEARCHERS)
def edit(request: SignedInRequest, pk: int) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, pk=pk)
    if request.method == "POST":
        return _answer(request, pipeline)
    if pipeline.is_live:
        messages.warning(request, "Stop the pipeline before you change it.")
        return redirect(pipeline)
    form = PipelineForm.showing(pipeline.spec, pipeline.datasets, pipeline.rewards, pipeline.name, pipeline)
    return _page(request, form)


@allow(RESEARCHERS)
def import_pipeline(request: SignedInRequest) -> HttpResponse:
    form = ImportPipelineForm(request.POST, request.FILES) if request.method == "POST" else ImportPipelineForm()
    if form.is_valid():
        try:
            found = import_uploaded_pipeline(form.cleaned_data["pipeline_files"], request.user)
        except Refusal as refusal:
            form.add_error("pipeline_files", refusal.message)
        else:
            for warning in found.warnings:
                messages.warning(request, warning)
            shown = PipelineForm.showing(found.file.spec, found.datasets, found.rewards, found.file.inputs.name or "")
            return _page(request, shown, imported=True)
    return render(request, "import_file.html", {"form": form, "noun": "pipeline"})


@allow(RESEARCHERS)
def export(_request: SignedInRequest, pk: int, *, with_data: bool) -> HttpResponseBase:
    pipeline = get_object_or_404(Pipeline, pk=pk)
    datasets, rewards = pipeline.datasets, pipeline.rewards
    file = pipeline_file(pipeline.spec, datasets, rewards, pipeline.name)
    if not with_data:
        return text_download(FILE_NAME, file.to_toml())
    bundle = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been streamed.
    write_pipeline_bundle(bundle, file, datasets.values(), rewards.values())
    return streamed_download(f"{slugify(pipeline.name) or 'pipeline'}.zip", chunks_of(bundle))


def _answer(request: SignedInRequest, amended: Pipeline | None) -> HttpResponse:
    """To whichever button was pressed. After “add” and “check”, the page's script takes what it needs of the page."""
    form = PipelineForm.submitted(request.POST, amended)
    is_valid = form.is_valid()
    if "add" in request.POST:
        form.add(request.POST["add"])
        return _page(request, form)
    if "check" in request.POST or not is_valid:
        return _page(request, form, is_sound=is_valid, refused="check" not in request.POST)
    name = form.cleaned_data["name"]
    if "export" in request.POST:
        return text_download(FILE_NAME, pipeline_file(form.spec, form.datasets, form.rewards, name).to_toml())
    try:
        if amended is None:
            return redirect(launch_pipeline(form.spec, form.datasets, form.rewards, name, request.user))
        amend_pipeline(amended, form.spec, name)
    except Refusal as refusal:
        form.refuse(refusal)
        return _page(request, form, refused=True)
    return redirect(amended)


def _clone(request: SignedInRequest, pk: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, pk=pk if pk.isdecimal() else None)
    form = PipelineForm.showing(pipeline.spec, pipeline.datasets, pipeline.rewards, f"{pipeline.name[:113]} (copy)")
    return _page(request, form, cloned=pipeline)


def _from_template(request: SignedInRequest, name: str, adapted: PipelineSpec | None = None) -> HttpResponse:
    """With no name, an empty pipeline. It starts from the dataset and reward that the link names, or the newest."""
    if name and name not in templates():
        raise Http404
    spec = _template_spec(name) if name else PipelineSpec.model_construct(model=STARTER_MODEL, stages=())
    dataset = versions_on_offer(DatasetVersion, "dataset", request.GET.get("dataset", "")).first()
    reward = versions_on_offer(RewardVersion, "reward", request.GET.get("reward", "")).first()
    form = PipelineForm.showing(adapted or spec, {START: dataset}, {START: reward})
    return _page(request, form, template=templates().get(name), lacks_data=dataset is None)


def _template_spec(name: str) -> PipelineSpec:
    return spec_from({"template": name, "model": STARTER_MODEL}, name)


def _page(request: SignedInRequest, form: PipelineForm, **context: Any) -> HttpResponse:
    return render(request, "pipelines/edit.html", {"form": form, "families": stages_on_offer(), **context})
