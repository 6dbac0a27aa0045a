"""Work that a page asks for on one host and a worker does on another, which begins with an empty home."""

import json
import re
import shutil

import pytest
from django.conf import settings
from django.utils import timezone
from huggingface_hub import constants

from jobs import inference
from jobs.storing.requests import request_here
from tests.support import records, uploads
from tests.support.errands import run_errands
from tests.support.examples import SMALL_RUN
from tests.support.hub import TOKEN, HubRepository, hub_with_datasets
from tests.support.hub_uploads import hub_taking_models
from tests.support.label_files import annotation, previewed, result, task
from tests.support.objectives import finished_run
from tests.support.pages import form_values, submitted
from tests.support.playground import InThisProcess
from tests.support.steering import supervised
from tests.support.tiny_judges import save_tiny_reward_model
from webapp import artefacts
from webapp.actions.exports import start_push
from webapp.actions.steering import switch_reward
from webapp.models import DatasetVersion, Label, Rollout
from webapp.preflight import check_launch
from workers.spec import RunSpec

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("folder_store")]


@pytest.fixture
def work_on(move_to):
    def work(host):
        move_to(host)
        run_errands()
        move_to("web")

    return work


@pytest.fixture
def stored_model(move_to):
    """Has `save` write a model in the operator's home, which is then lost. Returns its path on the web server."""

    def store(name, save):
        home = move_to("operator")
        save(settings.ENV.folder("models") / name)
        artefacts.publish(home / "models" / name)
        shutil.rmtree(home)
        return str(move_to("web") / "models" / name)

    return store


def uploads_left(*folders):
    artefacts.sweep()
    return [file for folder in folders for file in folder.glob("uploads/**/*") if file.is_file()]


def test_labels_are_imported_and_their_file_is_then_nowhere(researcher, work_on, folder_store):
    page = previewed(researcher, [task(annotation(result("quality", "rating", rating=4)))], "labels.json")
    researcher.post(page.request["PATH_INFO"], submitted(page.text, "label-choices"))
    work_on("worker")
    assert Label.objects.get().answers.rating == 4
    assert uploads_left(folder_store, settings.ENV.home, folder_store.with_name("worker")) == []


def test_a_dataset_from_the_hub_is_downloaded_mapped_and_imported_on_three_hosts(researcher, work_on, monkeypatch):
    with hub_with_datasets() as hub:
        hub.datasets["lab/sums"] = HubRepository({"train.csv": b"prompt,answer\nA?,1\nB?,2\n"})
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        offered = form_values(researcher.post("/datasets/new/hub/", {"address": "lab/sums"}))
        mapping = researcher.post("/datasets/new/hub/", offered).url
        work_on("first")
    uploads.send(researcher, researcher.get(mapping), held_out_percent=0)
    work_on("second")
    assert uploads.prompts(DatasetVersion.objects.get(), "train") == ["A?", "B?"]


@pytest.mark.slow
def test_an_export_is_pushed(work_on, monkeypatch, tmp_path):
    export = finished_run("sft").exports.create(step=2, form="merged", finished_at=timezone.now())
    export.path.mkdir()
    (export.path / "model.safetensors").write_bytes(b"The weights")
    artefacts.publish(export.path, export.run.folder.path)
    with hub_taking_models() as hub:
        environment = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path, "HF_HUB_DISABLE_XET": 1}
        for name, value in (environment | {"HF_HUB_OFFLINE": 0}).items():
            monkeypatch.setenv(name, str(value))
        start_push(export, "lab/mine", None)
        work_on("worker")
    assert hub.models["lab/mine"].files["model.safetensors"] == b"The weights"


def test_a_launch_is_checked_against_stored_models(researcher, work_on, stored_model, tiny_model, monkeypatch):
    class Worker(InThisProcess):
        def ask(self, request, *rest):
            return super().ask(request_here(request), *rest)

    monkeypatch.setattr(inference, "PROCESS", Worker())
    stored_model("own", lambda folder: shutil.copytree(tiny_model, folder))
    records.make_dataset()
    records.make_reward({"kind": "reward_model", "model": stored_model("scorer", save_tiny_reward_model)})
    chosen = {"model": "own", **SMALL_RUN, "max_new_tokens": 1, "sample": ""}
    started = researcher.post("/runs/new/preflight/", form_values(researcher.get("/runs/new/")) | chosen)
    work_on("worker")
    checked = researcher.get(re.search(r'hx-get="([^"]+)"', started.text)[1]).context
    assert checked["problem"] == ""
    assert {rollout.reward is None for group in checked["groups"] for rollout in group.rollouts} == {False}
    assert not list(settings.ENV.home.rglob("*.safetensors"))


def test_a_stored_adapter_is_known_for_one_before_this_host_has_read_it(stored_model):
    def save_adapter(folder):
        folder.mkdir()
        (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "some/model"}))

    spec = RunSpec(model=stored_model("adapter", save_adapter))
    assert check_launch(spec, records.make_dataset(), records.make_reward({"kind": "information_gain"}))


@pytest.mark.slow
def test_a_reward_model_is_switched_in_while_the_run_trains(move_to, stored_model, tiny_model):
    term = {"kind": "reward_model", "model": stored_model("scorer", save_tiny_reward_model)}
    run, learned = records.make_run(tiny_model, steps=2), records.make_reward(term, name="Learned")
    move_to("worker")
    supervised(run, {1: lambda: switch_reward(run, learned, None)})
    assert (run.state, run.reward_version_at(2)) == ("succeeded", learned)
    scored = Rollout.objects.filter(group__run=run, group__step=2, group__split="train")
    assert {0 < rollout.reward < 1 for rollout in scored} == {True}
