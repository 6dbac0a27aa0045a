"""A judge in a run's own methods is held to the same rules as one in a reward."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from jobs.cli.methods_try import _example_file
from rewards.refusals import Refusal
from tests.support import records
from tests.support.api import Api
from tests.support.pages import downloaded, form_values
from webapp.evidence.public import public_spec
from webapp.models import JudgeEndpoint, Run
from workers.catalogue import entries
from workers.methods.stages.train import Train

pytestmark = pytest.mark.django_db

URL, ELSEWHERE = "http://judge.invalid/v1", "http://elsewhere.invalid/v1"


@pytest.fixture(autouse=True)
def registered():
    return JudgeEndpoint.objects.create(name="Big", url=URL, model="big-model")


def hardening(**tutor):
    return {"kind": "hardening", "tutor": tutor}


def field(values, name):
    return next(key for key in values if key.endswith(name))


def test_the_form_edits_a_tutor_stores_no_address_and_exports_one(researcher, registered):
    run = records.make_run(curriculum=hardening(kind="chat", model="some/tutor"))
    values = form_values(researcher.get(f"/runs/{run.pk}/clone/"))
    assert "outside" in researcher.post("/runs/new/", values | {field(values, "-tutor_model"): "/outside"}).text
    assert Run.objects.count() == 1

    values |= {field(values, "-tutor"): "endpoint:Big", field(values, "-tutor_model"): ""}
    researcher.post("/runs/new/", values)
    tutor = Run.objects.first().spec.curriculum.tutor
    assert (tutor.name, tutor.model, tutor.url) == ("Big", "big-model", "")
    exported = researcher.post("/runs/new/", values | {"export": "1"})
    assert URL in (downloaded(exported) if exported.streaming else exported.content).decode()

    JudgeEndpoint.objects.update(archived=True)
    with pytest.raises(Refusal, match="archived"):
        records.make_run(curriculum=hardening(name="Big"))


def test_an_imported_file_cannot_bring_its_own_address(researcher):
    run = records.make_run()
    toml = f'model = "a/b"\ndataset = "d"\nreward = "r"\n[curriculum]\nkind = "hardening"\ntutor.url = "{ELSEWHERE}"'
    page = researcher.post("/runs/import/", {"run_files": SimpleUploadedFile("RUN.toml", toml.encode())})
    chosen = {"dataset": run.dataset_version_id, "reward": run.reward_version_id}
    researcher.post("/runs/new/", form_values(page) | chosen)
    assert (ELSEWHERE in page.text, Run.objects.count()) == (False, 1)


@pytest.mark.parametrize("tutor", [{"url": ELSEWHERE}, {"kind": "chat", "model": "/outside"}])
def test_the_api_refuses_a_tutor_outside_what_is_registered(tutor):
    versions = {"dataset_version_id": records.make_dataset().pk, "reward_version_id": records.make_reward().pk}
    body = versions | {"settings": {"model": "some/model", "curriculum": hardening(**tutor)}}
    assert Api.of().refused("POST", "/runs", body)[0] == "settings.curriculum"


def test_a_pipelines_stage_cannot_bring_its_own_address(researcher):
    run = records.make_run()
    toml = 'model = "a/b"\ndataset = "d"\n[[stages]]\nkind = "train"\ncurriculum.kind = "hardening"\n'
    file = SimpleUploadedFile("PIPELINE.toml", f'{toml}curriculum.tutor.url = "{ELSEWHERE}"'.encode())
    values = form_values(researcher.post("/pipelines/import/", {"pipeline_files": file}))
    page = researcher.post(
        "/pipelines/new/", values | {"dataset": run.dataset_version_id, "reward": run.reward_version_id}
    )
    assert "No judge is registered at that address" in page.text


def test_a_report_names_neither_a_tutors_address_nor_its_folder(tmp_path):
    for tutor, secret in (
        ({"url": ELSEWHERE, "model": "m"}, "elsewhere"),
        ({"kind": "chat", "model": f"{tmp_path}/m"}, str(tmp_path)),
    ):
        assert secret not in public_spec(records.make_run(curriculum=hardening(**tutor)).spec).model_dump_json()


def test_a_tutors_model_is_replaced_with_the_others():
    assert _example_file(entries()["llm-tutor"], None, {}, "other/judge").spec.curriculum.tutor.model == "other/judge"
    stage = Train(curriculum=hardening(kind="chat", model="a/b")).with_models(str.upper)
    assert stage.run_spec().curriculum.tutor.model == "A/B"


def test_a_reward_without_the_term_that_the_curriculum_reads_is_refused():
    with pytest.raises(Refusal, match=r"reads the term “lenght”.*length"):
        records.make_run(curriculum={"kind": "sample_pool", "term": "lenght"})
