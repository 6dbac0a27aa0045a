"""Queues, labels and an expert's work through the API."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support import records, review
from tests.support.api import Api
from tests.support.errands import run_errands
from webapp.models import Assignment, Label, Queue, Role, Rollout
from webapp.queries.label_records import item_records
from webapp.queries.label_scope import Scope

pytestmark = pytest.mark.django_db

SCORE = 0.6543


@pytest.fixture
def run():
    run = review.make_rubric_run()
    replies = [review.judged(text, right=SCORE, polite=SCORE) for text in ("Alpha", "Beta", "Gamma")]
    group = records.group_record(*replies, reference="The secret answer")
    records.report(records.claimed(run), records.step_done(1, group))
    return run


@pytest.fixture
def expert():
    return Api.of(Role.EXPERT)


def task_in(run, expert, questions, replies=1, **settings):
    queue = review.make_queue(run, [expert.user], questions, **settings)
    review.queued(queue, *Rollout.objects.all()[:replies], why="It looked wrong")
    return expert.call("POST", f"/review/queues/{queue.pk}/next")


def answer(expert, task, **answers):
    expert.call("PUT", f"/review/tasks/{task['id']}/answers", {"answers": answers}, 204)


def test_a_researcher_opens_a_queue_an_expert_labels_and_the_researcher_reads(run, expert):
    api = Api.of()
    body = {"name": "Check", "run_id": run.pk, "experts": ["expert"], "budget": 0}
    assert api.refused("POST", "/queues", body | {"experts": ["nobody"]})[0] == "experts"
    assert api.refused("POST", "/queues", body | {"embedding_model": "/elsewhere/model"})[0] == "embedding_model"
    for tags in ([""], ["a, b"], ["twice", "twice"], ["x" * 61]):
        assert "different tags" in api.refused("POST", "/queues", body | {"questions": {"tags": tags}})[1]
    queue = api.create("/queues", body)
    rollout = api.items(f"/runs/{run.pk}/rollouts")[1]
    item = api.create(f"/queues/{queue['id']}/items", {"rollout_id": rollout["id"]})
    assert item["replies"] == [{"text": "Beta", "rollout_id": rollout["id"], "reward": pytest.approx(SCORE)}]

    assert [each["name"] for each in expert.items("/review/queues")] == ["Check"]
    task = expert.call("POST", f"/review/queues/{queue['id']}/next")
    for verdicts in ([1, 0], [1, 0], [1, None]):
        answer(expert, task, verdicts=verdicts)
    expert.call("POST", f"/review/queues/{queue['id']}/next", status=204)
    assert expert.get(f"/review/queues/{queue['id']}/progress")["done"] == 1
    assert [(each["id"], each["queue_id"]) for each in expert.items("/review/tasks")] == [(task["id"], queue["id"])]

    (label,) = api.items("/labels", run_id=run.pk)
    assert (label["rater"], label["blind"], label["answers"]["verdicts"]) == ("expert", True, [1, None])
    assert [each["superseded"] for each in api.items("/labels", queue_id=queue["id"], history=True)] == [True, False]
    decision = api.call("PUT", f"/items/{item['id']}/adjudication", {"answers": {"verdicts": [0, 0]}})
    assert (decision["kind"], decision["blind"]) == ("adjudication", False)
    assert expert.get(f"/review/tasks/{task['id']}")["answers"]["verdicts"] == [1, None]


def test_a_blind_task_holds_only_what_the_page_shows(run, expert):
    task = task_in(run, expert, {"criteria": True})
    assert (task["replies"], task["scores"], task["reference"]) == (["Alpha"], None, None)
    for hidden in (str(SCORE), "secret", "looked wrong", "points", "run_id", "item", "rollout", run.name):
        assert hidden not in json.dumps(task)


def test_scores_that_a_queue_shows_stay_seen(run, expert):
    task = task_in(run, expert, {"correctness": True, "show_reference": True}, blind=False)
    assert (task["scores"][0]["value"], task["reference"]) == (pytest.approx(SCORE), "The secret answer")
    Queue.objects.update(blind=True)
    answer(expert, task, correct=None)
    assert not Label.objects.get().blind


def test_nobody_reaches_anothers_task_or_queue(run, expert):
    task = task_in(run, expert, {"correctness": True})
    for other in (Api.of(Role.EXPERT, "other"), Api.of(Role.ADMIN)):
        assert other.items("/review/queues") == []
        other.call("POST", f"/review/queues/{task['queue']['id']}/next", status=404)
        other.call("GET", f"/review/tasks/{task['id']}", status=404)
        other.call("PUT", f"/review/tasks/{task['id']}/answers", {"answers": {"correct": True}}, 404)


def test_a_first_answer_is_out_of_reach_once_it_is_repeated(run, expert):
    task = task_in(run, expert, {"correctness": True})
    answer(expert, task, correct=True)
    first = Assignment.objects.get()
    repeat = first.item.assignments.create(
        expert=expert.user, is_repeat=True, order=[0], lease_expires_at=first.lease_expires_at
    )
    expert.call("GET", f"/review/tasks/{task['id']}", status=404)
    assert expert.get(f"/review/tasks/{repeat.pk}")["answers"] is None


def test_ranks_and_highlights_follow_the_order_shown(run, expert):
    task = task_in(run, expert, {"unit": "group"}, replies=3)
    Assignment.objects.update(order=[2, 0, 1])
    assert expert.get(f"/review/tasks/{task['id']}")["replies"] == ["Gamma", "Alpha", "Beta"]
    answer(expert, task, ranks=[1, 2, 3], spans=[{"reply": 0, "start": 0, "end": 3, "text": ""}])
    stored = Label.objects.get().answers
    assert (stored.ranks, stored.spans[0].reply, stored.spans[0].text) == ((2, 3, 1), 2, "Gam")
    assert expert.get(f"/review/tasks/{task['id']}")["answers"]["ranks"] == [1, 2, 3]


def test_answers_that_do_not_fit_the_questions_are_refused(run, expert):
    task = task_in(run, expert, {"criteria": True, "correctness": True, "tags": ["rude"]})
    whole = {"verdicts": [1, 0], "correct": True}
    for answers, field in [
        ({"correct": True}, "verdicts"),
        ({"verdicts": [1, 0]}, "correct"),
        (whole | {"verdicts": [1]}, "verdicts"),
        (whole | {"verdicts": [0.4, 1]}, "verdicts"),
        (whole | {"rating": 3}, "rating"),
        (whole | {"ranks": [1]}, "ranks"),
        (whole | {"tags": ["kind"]}, "tags"),
        (whole | {"objections": [{"criterion": 5}]}, "objections"),
        (whole | {"spans": [{"start": 0, "end": 99, "text": ""}]}, "spans"),
    ]:
        assert (
            expert.refused("PUT", f"/review/tasks/{task['id']}/answers", {"answers": answers})[0] == f"answers.{field}"
        )
    assert not Label.objects.exists()
    answer(expert, task, declined="outside_field")
    assert Label.objects.get().definition == {"declined": "outside_field"}


@pytest.mark.django_db(transaction=True)
def test_a_worker_imports_a_file_of_labels(run):
    api, queue = Api.of(), review.make_queue(run)
    review.label(review.queued(queue, Rollout.objects.first()), "Ada", correct=False)
    (record,) = item_records(Scope(queue))
    record["labels"][0] |= {"id": None, "rater": "Ben"}
    ours = SimpleUploadedFile("labels.jsonl", json.dumps(record).encode())
    result = {"from_name": "correct", "to_name": "response", "type": "choices", "value": {"choices": ["Correct"]}}
    task = {
        "id": 1,
        "data": {"prompt": "Why?", "response": "So."},
        "annotations": [{"completed_by": 4, "result": [result]}],
    }
    studio = SimpleUploadedFile("studio.json", json.dumps([task]).encode())
    begun = [api.upload("/label-imports", file=file, run_id=run.pk) for file in (ours, studio)]
    run_errands()
    outcomes = [api.get(f"/label-imports/{each['id']}")["outcome"] for each in begun]
    labels = [api.items("/labels", queue_id=outcome["queue_ids"][0]) for outcome in outcomes]
    assert [(label["stream"], label["answers"]["correct"]) for (label,) in labels] == [
        ("imported", False),
        ("imported", True),
    ]
    assert api.upload("/label-imports", 422, file=SimpleUploadedFile("x.jsonl", b'{"a": 1}'))["field"] == "file"
