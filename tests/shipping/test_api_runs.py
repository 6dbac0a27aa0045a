"""Runs and evaluations through the API."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support import records, review
from tests.support.api import Api
from tests.support.evaluations import finished_evaluation, questions
from webapp.actions.run_notes import describe_run
from webapp.models import JudgeEndpoint, Rollout, Run

pytestmark = pytest.mark.django_db

KEY = {"Idempotency-Key": "first try"}


@pytest.fixture
def api():
    return Api.of()


@pytest.fixture
def inputs():
    return {"dataset_version_id": records.make_dataset().pk, "reward_version_id": records.make_reward().pk}


@pytest.fixture
def launch(inputs):
    return inputs | {"settings": {"model": "some/model", "steps": 3}}


def test_a_run_is_launched_found_described_stopped_and_resumed(api, launch):
    run = api.create("/runs", launch | {"name": "First", "tags": ["Baseline"]})
    assert (run["state"], run["steps"], run["tags"], run["created_by"]) == ("queued", 3, ["baseline"], "researcher")
    assert run["settings"] == Run.objects.get().spec.model_dump(mode="json")
    other = api.create("/runs", launch | {"settings": run["settings"]})
    path = f"/runs/{run['id']}"

    assert api.refused("PATCH", path, {"notes": "Lost", "archived": True})[0] == "archived"
    assert api.get(path)["notes"] == ""
    assert api.call("PATCH", path, {"notes": "Too slow"})["tags"] == ["baseline"]
    assert api.call("POST", f"{path}/stop")["has_ended"]
    for wanted in ({"tag": "BASELINE"}, {"q": "too SLOW"}, {"state": "stopped"}):
        assert [each["id"] for each in api.items("/runs", **wanted)] == [run["id"]]
    assert [each["id"] for each in api.items("/runs", order="newest")] == [other["id"], run["id"]]
    assert api.items("/runs", q="\x00") == []
    assert api.call("POST", f"{path}/resume")["state"] == "queued"


@pytest.mark.parametrize(
    ("settings", "field", "cause"),
    [
        ({"steps": 0}, "settings.steps", "at least 1"),
        ({"stepz": 3}, "settings.stepz", "Did you mean “steps”?"),
        ({"warmup_steps": 99}, "settings.warmup_steps", "Warm-up must end"),
        ({"recipe": "dpo"}, "dataset_version_id", "column"),
        ({"model": "/elsewhere/model"}, "settings.model", "must be under"),
        ({"model": "run:999"}, "settings.model", "no run 999"),
        ({"objective": {"kind": "distillation"}}, "settings.objective.teacher", "needs a teacher"),
        ({"objective": {"kind": "distillation", "teacher": "/elsewhere/m"}}, "settings.objective", "must be under"),
        ({"objective": {"kind": "distillation", "teachers": {"a": "/elsewhere/m"}}}, "settings.objective", "be under"),
        ({"objective": {"kind": "assess", "endpoint": {"url": "http://x.invalid"}}}, "settings.objective", "nothing"),
    ],
)
def test_a_launch_is_refused_with_its_cause_and_field(api, launch, settings, field, cause):
    named, message = api.refused("POST", "/runs", launch | {"settings": launch["settings"] | settings})
    assert (named, cause in message) == (field, True), message
    assert not Run.objects.exists()


def test_the_same_key_and_body_give_the_same_run(api, launch):
    first = api.send("POST", "/runs", launch, headers=KEY)
    again = api.send("POST", "/runs", dict(reversed(launch.items())), headers=KEY)
    assert (again.status_code, again.json()["id"]) == (201, first.json()["id"])
    assert (first.get("Idempotent-Replayed"), again.get("Idempotent-Replayed")) == (None, "true")
    assert api.refused("POST", "/runs", launch | {"name": "Other"}, headers=KEY)[0] == "Idempotency-Key"
    assert api.refused("POST", "/runs", launch, headers={"Idempotency-Key": "k" * 256})[0] == "Idempotency-Key"
    assert Run.objects.count() == 1
    assert Api.of(username="other").create("/runs", launch, headers=KEY)["id"] != first.json()["id"]


def test_a_refused_launch_leaves_no_run_and_its_key_free(api, launch):
    assert api.refused("POST", "/runs", launch | {"reward_version_id": 999}, headers=KEY)[0] == "reward_version_id"
    assert api.refused("POST", "/runs", launch | {"tags": ["a,b"]}, headers=KEY)[0] == "tags"
    api.refused("POST", "/runs", launch | {"tags": ["a,b"]})
    assert api.create("/runs", launch, headers=KEY)["id"] == Run.objects.get().pk


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("path", ["/runs", "/evaluations"])
def test_launches_that_race_with_one_key_make_one_run(api, inputs, launch, path):
    body = launch if path == "/runs" else inputs | {"model": "some/model"}
    callers = [Api(api.user) for _ in range(4)]
    together = threading.Barrier(len(callers))

    def send(caller):
        try:
            caller.get("/me")
            together.wait()
            return caller.create(path, body, headers=KEY)["id"]
        finally:
            connection.close()

    with ThreadPoolExecutor(len(callers)) as pool:
        ids = set(pool.map(send, callers))
    assert ids == {Run.objects.get().pk}


def test_a_runs_results_are_read_by_step_and_unscored_is_null(api):
    run = records.make_run()
    group = records.group_record(records.rollout_record("Good", 0.9), records.rollout_record("Broken", None))
    steps = [records.step_done(step, group, reward=step / 10) for step in (1, 2, 3)]
    records.report(records.claimed(run), records.evaluated(0, reward=0.25), *steps)
    path = f"/runs/{run.pk}"
    assert [row["values"]["reward"] for row in api.items(f"{path}/metrics", from_step=2)] == [0.2, 0.3]
    (score,) = api.items(f"{path}/held-out-scores")
    assert (score["step"], score["reward"], score["reward_version_id"]) == (0, 0.25, run.reward_version_id)
    (rollout,) = api.items(f"{path}/rollouts", only="unscored", from_step=3)
    assert (rollout["text"], rollout["reward"], rollout["error"]) == ("Broken", None, "length: it broke")
    assert (rollout["step"], rollout["reward_version_id"]) == (3, run.reward_version_id)

    seen, page = [], api.get(f"{path}/rollouts", split="train", limit=4)
    while True:
        seen += [(each["step"], each["position"]) for each in page["items"]]
        if not page["next"]:
            break
        page = api.client.get(page["next"]).json()
    assert (seen, page["count"]) == ([(1, 0), (1, 1), (2, 0), (2, 1), (3, 0), (3, 1)], 6)


def test_a_checkpoint_is_named_and_pinned(api):
    run = records.make_run()
    run.folder.checkpoint_path(2).mkdir(parents=True)
    run.checkpoints.create(step=2, size_bytes=10)
    path = f"/runs/{run.pk}/checkpoints"
    api.call("PATCH", f"{path}/2", {"pinned": True})
    assert [(each["model"], each["pinned"]) for each in api.items(path)] == [(f"run:{run.pk}@2", True)]
    api.call("PATCH", f"{path}/3", {"pinned": True}, 404)


def test_an_evaluation_names_only_what_a_page_may(api, inputs):
    JudgeEndpoint.objects.create(name="Big", url="http://judge.invalid/v1", model="big-1")
    made = api.create("/evaluations", inputs | {"model": "endpoint:Big", "settings": {"limit": 1, "seed": 7}})
    assert (made["model"], made["settings"]["limit"], made["settings"]["seed"]) == ("big-1 at Big", 1, 7)
    assert api.call("POST", f"/evaluations/{made['id']}/stop")["state"] == "stopped"
    api.call("GET", f"/runs/{made['id']}", status=404)

    for model in ("endpoint:Small", "/elsewhere/model", "run:999"):
        assert api.refused("POST", "/evaluations", inputs | {"model": model})[0] == "model"
    elsewhere = {"model": "some/model", "settings": {"endpoint": {"url": "http://other.invalid/v1"}}}
    assert api.refused("POST", "/evaluations", inputs | elsewhere)[0] == "settings.endpoint"
    assert api.get("/evaluations")["count"] == 1


def test_what_a_run_hid_stays_hidden_when_its_base_model_is_evaluated(api, inputs):
    run = records.make_run(hidden_reference="reference")
    body = inputs | {"model": f"run:{run.pk}@0", "dataset_version_id": run.dataset_version_id}
    reads_it = records.make_reward({"kind": "exact_match"})
    assert api.refused("POST", "/evaluations", body | {"reward_version_id": reads_it.pk})[0] == "reward_version_id"
    assert Run.objects.get(pk=api.create("/evaluations", body)["id"]).spec.hidden_reference == "reference"


def test_a_runs_model_is_asked_as_that_run_asked_it_unless_told_otherwise(api, inputs):
    body = inputs | {"model": f"run:{records.make_run(thinking='off', max_new_tokens=7).pk}@0"}
    for given, length in (({}, 7), ({"max_new_tokens": 9}, 9)):
        used = api.create("/evaluations", body | {"settings": given})["settings"]
        assert (used["thinking"], used["max_new_tokens"]) == ("off", length)


def test_every_route_that_reads_gives_what_its_schema_promises(api):
    run = records.make_run()
    records.report(records.claimed(run), records.evaluated(0), records.step_done(1))
    item = review.queued(review.make_queue(run, [api.user]), Rollout.objects.last())
    review.label(item, api.user, correct=True)
    rubric = api.create("/rubrics", {"name": "Manners", "criteria": [{"text": "Is polite"}]})
    ids = {
        "runs": run.pk,
        "datasets": run.dataset_version.dataset_id,
        "dataset-versions": run.dataset_version_id,
        "rewards": run.reward_version.reward_id,
        "reward-versions": run.reward_version_id,
        "rubrics": rubric["rubric_id"],
        "rubric-versions": rubric["id"],
        "queues": item.queue_id,
        "items": item.pk,
        "labels": None,
        "evaluations": finished_evaluation([[1.0, 0.0], [None, 0.0]]).pk,
    }
    schema = api.get("/openapi.json")
    for path, operations in schema["paths"].items():
        if "get" in operations and (subject := path.split("/")[3]) in ids:
            response = api.client.get(path.format(id=ids[subject]))
            assert response.status_code == 200, path
            ((media_type, content),) = operations["get"]["responses"]["200"]["content"].items()
            assert response["Content-Type"].startswith(media_type), path
            if content:
                promised = content["schema"] | {"components": schema["components"]}
                jsonschema.Draft202012Validator(promised).validate(response.json())


def test_two_evaluations_are_compared_by_example(api):
    shared = {"dataset": questions(4), "reward": records.make_reward()}
    first = finished_evaluation([[0.0], [0.0], [1.0], [None]], **shared)
    second = finished_evaluation([[1.0], [1.0], [0.0], [1.0]], **shared)
    assert [each["reward"] for each in api.items(f"/evaluations/{first.pk}/answers")] == [0, 0, 1, None]

    summary = api.get(f"/evaluations/{first.pk}/summary")
    assert (summary["mean"]["value"], summary["mean"]["n"]) == (pytest.approx(1 / 3), 3)

    sides = {"first": first.pk, "second": second.pk}
    found = api.get("/comparison", **sides)
    assert (found["fixed"], found["broken"], found["unscored"]) == (2, 1, 1)
    assert (found["difference"]["value"], found["difference"]["n"]) == (pytest.approx(1 / 3), 3)
    (broken,) = api.items("/comparison/examples", change="broken", **sides)
    assert (broken["difference"], broken["first"]["prompt"][0]["content"]) == (-1, "What is 2 + 1?")
    assert broken["second"]["answers"][0]["text"] == "An answer worth 0.0"


def test_no_list_makes_more_queries_for_more_rows(api):
    first = records.make_run()
    records.report(records.claimed(first), *(records.step_done(step) for step in (1, 2, 3)), records.evaluated(3))
    queues = [review.make_queue(first, [api.user, review.make_expert(name)]) for name in "abc"]
    for number, rollout in enumerate(Rollout.objects.filter(group__split="train")):
        review.label(review.queued(queues[0], rollout), api.user, correct=True)
        describe_run(records.make_run(), tags=["one", "two"])
        api.create("/rubrics", {"name": f"Rubric {number}", "criteria": [{"text": "Is polite"}]})
        finished_evaluation([[1.0]], dataset=first.dataset_version, reward=first.reward_version)
    paths = ["/runs", "/datasets", "/rewards", "/rubrics", "/evaluations", "/queues", "/labels", "/review/queues"]
    for path in [*paths, f"/runs/{first.pk}/rollouts", f"/runs/{first.pk}/metrics", f"/queues/{queues[0].pk}/items"]:
        counts = []
        for limit in (1, 3):
            with CaptureQueriesContext(connection) as queries:
                assert len(api.items(path, limit=limit)) == limit
            counts.append(sum(query["sql"].startswith("SELECT") for query in queries))
        assert counts[0] == counts[1], path
