"""Evaluations that stop drawing answers where the model is confident."""

import json
import threading

import pytest

from benchmarks.warm_engine import warm_engine
from jobs.dispatch import train_next
from rewards.types import Score
from tests.support import folders, records
from tests.support.evaluations import finished_evaluation, questions
from tests.support.examples import example
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import error, judge_server
from tests.support.pages import downloaded, submitted
from webapp.models import Evaluation, JudgeEndpoint
from webapp.queries.evaluation_answers import rewards_by_example
from webapp.queries.evaluation_summary import summary_of
from workers.catalogue import entry
from workers.engine.policy import ModelPolicy
from workers.events import StepDone

WORKED = [("A", 0.6), ("B", 0.5), ("A", 0.7), ("A", 0.8), ("B", 0.1), ("B", 0.1), ("B", 0.1)]


def stored(text, reward, **terms):
    scores = {name: Score(value, applicable=value is not None) for name, value in terms.items()}
    return records.rollout_record(text, reward).model_copy(update={"terms": scores} if terms else {})


@pytest.mark.django_db
def test_the_worked_example_stops_at_the_fourth_where_a_majority_of_all_is_wrong(researcher):
    answers = [stored(f"{answer}. Confidence: {level}", float(answer == "A")) for answer, level in WORKED]
    evaluation = finished_evaluation([answers])
    summary = summary_of(evaluation)
    assert (summary.adaptive.passed.value, summary.adaptive.samples.value, summary.vote.passed.value) == (1, 4, 0)
    assert "what stopping early would have given" in researcher.get(evaluation.get_absolute_url()).text


@pytest.mark.django_db(transaction=True)
def test_from_the_form_an_endpoint_is_asked_only_as_often_as_it_must_be(researcher):
    scripts = {
        "0 + 1": iter(["It is 1. Confidence: 95%"]),
        "1 + 1": iter(["2, confidence: 0.6", "3, confidence: 0.5", "So 2.0 (confidence: 0.7)", "2, confidence: 0.8"]),
        "2 + 1": iter(["3", error(400), "4", "4", "No idea. Confidence: 100%"]),
    }
    dataset, reward = questions(3), records.make_reward({"kind": "numeric"})
    with judge_server(lambda request: next(scripts[request.text[8:-1]])) as server, warm_engine():
        JudgeEndpoint.objects.create(name="Served", url=server.url, model="served")
        values = submitted(researcher.get("/evaluations/new/").text, "evaluation-form")
        values |= {"model": "endpoint:Served", "dataset": dataset.pk, "reward": reward.pk, "split": "train"}
        assert "nothing to stop early" in researcher.post("/evaluations/new/", values | {"adaptive": "on"}).text
        researcher.post("/evaluations/new/", values | {"adaptive": "on", "samples": "5"})
        train_next(threading.Event())
    evaluation = Evaluation.objects.get()
    assert len(server.requests) == 10
    assert rewards_by_example(evaluation) == {0: [1], 1: [1, 0, 1, 1], 2: [1, 0, 0, 0, None]}
    summary = summary_of(evaluation)
    assert (summary.adaptive.passed.value, summary.adaptive.samples.value) == (pytest.approx(2 / 3), 3)
    assert [(point.k, point.share.value) for point in summary.pass_at_k] == [(1, 1)]
    page = researcher.get(evaluation.get_absolute_url()).text
    assert "It drew 10 answers, where a vote of 5 for each example draws 15." in page


def test_a_local_model_is_asked_in_batches_that_shrink(tmp_path, monkeypatch):
    sure, *_ = guesses = ("1. Confidence: 0.95", "2. Confidence: 0.1", "3. Confidence: 0.1")
    batches, generate = [], ModelPolicy.generate

    def counting(policy, requests, *settings, **options):
        batches.append(len(requests))
        return generate(policy, requests, *settings, **options)

    monkeypatch.setattr(ModelPolicy, "generate", counting)
    folder = folders.train(
        tmp_path / "run",
        save_guessing_model(tmp_path / "model", guesses),
        terms=[{"kind": "numeric"}],
        held_out=[example(f"Question {number}", "2") for number in range(12)],
        objective={"kind": "assess", "samples": 6, "temperature": 1.0, "adaptive": True, "lead": 0.5},
        prompts_per_step=12,
        steps=1,
    )
    (step,) = folders.events(folder, StepDone)
    replies = [[rollout.text for rollout in group.rollouts] for group in step.groups]
    assert all(sure not in texts[:-1] and (texts[-1] == sure or len(texts) >= 5) for texts in replies)
    assert batches == [sum(len(texts) > at for texts in replies) for at in range(max(map(len, replies)))]
    assert batches[0] == 12 < sum(batches) < 48


@pytest.mark.django_db
def test_under_a_reward_for_confidence_a_doubtful_wrong_answer_does_not_pass(researcher):
    answers = [
        [stored("Oslo. Confidence: 90%", 1.8, correct=1)],
        [stored("Bergen. Confidence: 10%", 0.98, correct=0)],
        [stored("Another task", 0.7, correct=None)],
        [stored("Yet another", 0.2, correct=None)],
    ]
    reward = records.make_reward(*(term.model_dump() for term in entry("c3rl").reward.terms))
    evaluation = finished_evaluation(answers, reward=reward)
    assert summary_of(evaluation).calibration.brier == pytest.approx(0.01)
    address = f"{evaluation.get_absolute_url()}answers/"
    assert researcher.get(address).text.count('succeeded">Passed') == 2
    for only, expected in (("passed", [(1, True), (3, True)]), ("failed", [(2, False), (4, False)])):
        lines = downloaded(researcher.get(f"{address[:-1]}.jsonl?only={only}")).splitlines()
        assert [(row["example"], row["passed"]) for row in map(json.loads, lines)] == expected
