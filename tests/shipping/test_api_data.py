"""Datasets, rubrics and rewards through the API."""

import json

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support import records
from tests.support.api import Api
from tests.support.errands import run_errands
from webapp.models import Dataset, JudgeEndpoint, Reward, Upload

pytestmark = pytest.mark.django_db

SHEET = b"ask,truth,topic\nOne?,1,a\n,2,b\nThree?,,c\n"


@pytest.fixture
def api():
    return Api.of()


def test_rows_go_through_the_importers_with_their_mapping(api):
    rows = [{"a": 2, "b": 3, "sum": 5, "note": "a\x00b"}, {"a": 1, "b": 1, "sum": 2, "note": ""}]
    options = {"prompt_template": "{{a}} + {{b}}?", "columns": {"reference": "sum"}}
    body = {"name": "Sums", "rows": rows[:1], "held_out_rows": rows[1:], "options": options}
    version = api.create("/datasets", body)
    assert (version["train_count"], version["held_out_count"], version["created_by"]) == (1, 1, "researcher")
    (example,) = api.items(f"/dataset-versions/{version['id']}/examples")
    assert (example["prompt"], example["reference"]) == ([{"role": "user", "content": "2 + 3?"}], "5")
    assert example["fields"]["note"] == "a␀b"
    assert api.items(f"/dataset-versions/{version['id']}/examples", split="held_out")[0]["reference"] == "2"

    path = f"/datasets/{version['dataset_id']}"
    api.create(f"{path}/versions", {"rows": records.ROWS, "held_out_percent": 0})
    assert [each["train_count"] for each in api.items(f"{path}/versions")] == [1, 10]
    latest = api.items("/datasets", name="Sums")[0]["latest"]
    assert [each["index"] for each in api.items(f"/dataset-versions/{latest['id']}/examples", q="is 7")] == [7]

    assert api.call("PATCH", path, {"archived": True})["archived"]
    assert (api.get("/datasets")["count"], api.get("/datasets", archived=True)["count"]) == (0, 1)


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"rows": [{"prompt": "Fine"}, {"prompt": ""}]}, "rows", "line 2"),
        ({"options": {"columns": {"prompt": "promt"}}}, "options", "promt"),
        ({"options": {"columns": {"answer": "answer"}}}, "options.columns.answer.[key]", "reference"),
        ({"options": {"prompt_templat": "x"}}, "options.prompt_templat", "Did you mean “prompt_template”?"),
        ({"held_out_percent": 100}, "held_out_percent", "at most 90"),
        ({"name": " "}, "name", "required"),
    ],
)
def test_rows_that_cannot_be_used_store_nothing(api, change, field, cause):
    named, message = api.refused("POST", "/datasets", {"name": "Sums", "rows": records.ROWS} | change)
    assert (named, cause in message) == (field, True), message
    assert not Dataset.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_worker_imports_a_file_and_sets_bad_rows_aside(api):
    options = json.dumps({"columns": {"prompt": "ask", "reference": "truth"}})
    file = SimpleUploadedFile("quiz.csv", SHEET)
    begun = api.upload("/dataset-imports", file=file, options=options, held_out_percent=0)
    assert (begun["state"], begun["has_ended"], begun["version"]) == ("queued", False, None)
    Api.of(username="other").call("GET", f"/dataset-imports/{begun['id']}", status=404)
    run_errands()
    version = api.get(f"/dataset-imports/{begun['id']}")["version"]
    path = f"/dataset-versions/{version['id']}"
    assert api.get(f"/datasets/{version['dataset_id']}")["name"] == "quiz"
    assert [example["reference"] for example in api.items(f"{path}/examples")] == ["1", None]
    assert [row["row"]["truth"] for row in api.items(f"{path}/rejected")] == ["2"]

    more = SimpleUploadedFile("more.jsonl", b'{"prompt": "Four?"}')
    onto = {"dataset_id": version["dataset_id"], "adds_to_latest": True, "held_out_percent": 0}
    begun = api.upload("/dataset-imports", file=more, **onto)
    run_errands()
    assert api.get(f"/dataset-imports/{begun['id']}")["version"]["train_count"] == 3


def test_a_file_that_cannot_be_mapped_or_is_too_large_is_refused_at_once(api, configure):
    def refused(**parts):
        return api.upload("/dataset-imports", 422, file=SimpleUploadedFile("quiz.csv", SHEET), **parts)

    before = set(settings.ENV.folder("uploads").iterdir())
    assert "which column" in refused()["message"]
    assert refused(options='{"encoding": "klingon", "columns": {"prompt": "nope"}}')["field"] == "options"
    assert refused(options='{"colums": {}}')["field"] == "options.colums"
    assert refused(held_out_percent="lots")["field"] == "held_out_percent"
    assert api.upload("/dataset-imports", 422, name="No file")["field"] == "file"
    configure(max_upload_mb=0)
    assert "GRADELOOP_MAX_UPLOAD_MB" in refused()["message"]
    assert not Upload.objects.exists()
    assert set(settings.ENV.folder("uploads").iterdir()) <= before


def test_a_rubric_has_versions_and_can_be_a_rewards_term(api):
    criteria = [{"text": "Is polite", "points": 2}]
    first = api.create("/rubrics", {"name": "Manners", "criteria": criteria})
    path = f"/rubrics/{first['rubric_id']}/versions"
    assert api.create(path, {"criteria": criteria})["id"] == first["id"]
    second = api.create(path, {"criteria": [*criteria, {"text": "Swears", "points": -1}], "after": 1})
    assert [each["polarity"] for each in second["spec"]["criteria"]] == ["good", "bad"]
    assert "Manners v2" in api.call("POST", path, {"criteria": [{"text": "Other"}], "after": 1}, 409)["message"]
    assert api.refused("POST", path, {"criteria": []})[0] == "criteria"
    assert api.refused("POST", path, {"criteria": [{"text": "Runs", "rule": {"kind": "python"}}]})[0] == "criteria"

    terms = [{"kind": "rubric", "rubric": second["spec"]}]
    reward = api.create("/rewards", {"name": "Polite", "spec": {"terms": terms}})
    assert api.get(f"/reward-versions/{reward['id']}")["spec"]["terms"][0]["rubric"]["name"] == "Manners v2"


def test_a_reward_can_come_as_its_file_and_keeps_its_name(api):
    first = api.create("/rewards", {"name": "Right", "text": '[[terms]]\nkind = "exact_match"'})
    second = api.create(f"/rewards/{first['reward_id']}/versions", {"spec": {"terms": [{"kind": "token_f1"}]}})
    (reward,) = api.items("/rewards")
    assert (reward["name"], reward["latest"]["number"], reward["latest"]["id"]) == ("Right", 2, second["id"])
    assert api.refused("POST", "/rewards", {"name": "Neither"})[0] == "spec"
    assert api.refused("POST", "/rewards", {"name": "Broken", "text": "[[terms"})[0] == "text"


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ({"kind": "rubric", "judge": {"url": "http://judge.invalid/v1", "model": "m"}}, "No judge is registered"),
        ({"kind": "rubric", "judge": {"name": "nobody"}}, "No judge called"),
        ({"kind": "rubric", "judge": {"kind": "chat", "model": "/elsewhere/model"}}, "must be under"),
        ({"kind": "reward_model", "model": "/elsewhere/model"}, "must be under"),
    ],
)
def test_a_reward_names_only_registered_judges_and_configured_folders(api, term, cause):
    assert cause in api.refused("POST", "/rewards", {"name": "Outside", "spec": {"terms": [term]}})[1]
    assert not Reward.objects.exists()


def test_a_registered_judge_cannot_be_pointed_elsewhere(api):
    JudgeEndpoint.objects.create(name="Big", url="http://judge.invalid/v1", model="big-1", api_key_env="BIG_KEY")
    assert api.items("/endpoints") == [{"name": "Big", "model": "big-1"}]
    judge = {"name": "big", "url": "http://other.invalid/v1", "api_key_env": "OTHER_KEY"}
    version = api.create("/rewards", {"name": "Judged", "spec": {"terms": [{"kind": "rubric", "judge": judge}]}})
    stored = version["spec"]["terms"][0]["judge"]
    assert (stored["name"], stored["url"], stored["api_key_env"]) == ("Big", "", "")
