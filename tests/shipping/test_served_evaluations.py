import threading

import pytest

from benchmarks.warm_engine import warm_engine
from jobs.dispatch import train_next
from rewards.refusals import Refusal
from tests.support import folders, records
from tests.support.evaluations import questions
from tests.support.examples import example
from tests.support.judge_server import MODEL, completion, error, judge_server
from webapp.actions.evaluations import launch_evaluation
from webapp.candidates import candidate_for_page
from webapp.models import JudgeEndpoint, Run
from webapp.queries.evaluation_answers import rewards_by_example
from workers.events import Notice, StepDone

SUMS = [example(f"What is {number} + 1?", str(number + 1)) for number in range(4)]
EXACT = {"kind": "exact_match"}


def evaluate(path, server, **objective):
    objective = {"kind": "assess", "endpoint": server.settings(max_attempts=1), **objective}
    folder = folders.prepare(path, MODEL, [EXACT], held_out=SUMS, objective=objective, max_new_tokens=9)
    return folder, folders.attempt(folder)


def rollouts(folder):
    return [group.rollouts for step in folders.events(folder, StepDone) for group in step.groups]


def test_the_endpoint_gets_each_prompt_as_it_stands_once_for_each_sample(tmp_path):
    with judge_server(completion("2", usage=(20, 7))) as server:
        folder, _ = evaluate(tmp_path, server, samples=2, temperature=0.7)
    expected = [
        {"model": MODEL, "messages": [{"role": "user", "content": f"What is {number} + 1?"}]}
        | {"temperature": 0.7, "max_tokens": 9}
        for number in (0, 0, 1, 1, 2, 2, 3, 3)
    ]
    assert [request.body for request in sorted(server.requests, key=lambda request: request.text)] == expected
    assert [[each.reward for each in group] for group in rollouts(folder)] == [[0, 0], [1, 1], [0, 0], [0, 0]]
    assert {each.token_count for group in rollouts(folder) for each in group} == {7}


def test_a_prompt_that_the_endpoint_declines_is_unscored_and_not_wrong(tmp_path):
    def declining(request):
        return error(400, "The prompt is too long.") if "is 2" in request.text else completion("1", usage=None)

    with judge_server(declining) as server:
        folder, finished = evaluate(tmp_path, server)
    answers = [group[0] for group in rollouts(folder)]
    assert finished.outcome == "succeeded"
    assert [answer.reward for answer in answers] == [1, 0, None, 0]
    assert "The prompt is too long." in answers[2].error
    assert any("lengths are estimates" in notice.text for notice in folders.events(folder, Notice))


def test_a_wrong_key_stops_the_evaluation_and_a_resume_loses_nothing(tmp_path):
    with judge_server(error(401)) as server:
        folder, finished = evaluate(tmp_path, server)
        assert (finished.outcome, rollouts(folder)) == ("failed", [])
        assert finished.reason.startswith(f"The model {MODEL}")
        assert "wants a valid key" in finished.reason
        server.script = ["4"]
        assert folders.attempt(folder).outcome == "succeeded"
    assert [group[0].reward for group in rollouts(folder)] == [0, 0, 0, 1]


@pytest.mark.django_db(transaction=True)
def test_a_registered_endpoint_is_reached_at_its_address_of_the_day():
    endpoint = JudgeEndpoint.objects.create(name="Served", url="", model="/served/from/a/folder")
    candidate = candidate_for_page("endpoint:served")
    evaluation = launch_evaluation(candidate, questions(3), records.make_reward(EXACT), wake=False, split="train")
    with judge_server("3") as server, warm_engine():
        JudgeEndpoint.objects.filter(pk=endpoint.pk).update(url=server.url)
        train_next(threading.Event())
    assert rewards_by_example(evaluation) == {0: [0], 1: [0], 2: [1]}
    assert server.url not in str(Run.objects.get().definition)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("key", "cause"),
    [("endpoint:nobody", "No judge called “nobody”"), ("run:404", "There is no run 404"), ("/etc", "must be under")],
)
def test_a_page_may_name_only_what_is_registered_or_configured(key, cause):
    with pytest.raises(Refusal, match=cause):
        candidate_for_page(key)
