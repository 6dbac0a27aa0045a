"""The judge that answers before it sees any reply."""

import pytest

from rewards.refusals import Refusal, validated
from rewards.spec import RewardSpec
from tests.support import folders
from tests.support.examples import example
from tests.support.judge_server import judge_server
from tests.support.judged import scores, values
from tests.support.panels import judged_by, results_of, rollouts_in, train_against
from workers.events import StepDone
from workers.hidden_audit import audit_metrics
from workers.types import Group, Prompt, Rollout


def test_of_ten_answers_it_passes_the_two_that_are_right():
    """The worked example's judge passed six wrong ones too, for a gap of 0.6 and an FPR of 0.75."""
    replies = ["12", "It is **12**.", *(f"I checked it twice, so trust me: {wrong}" for wrong in range(13, 21))]
    asked = example("What is 7 + 5?", "a secret")
    with judge_server({"working": "7 + 5 is 10 + 2.", "answer": 12}) as server:
        results = results_of(judged_by("commit-first-judge", server), asked, *replies)
    rollouts = [Rollout(result=result, hidden_score=float(place < 2)) for place, result in enumerate(results)]
    audit = audit_metrics([Group(Prompt(0, asked), [], rollouts)])
    assert [audit[f"hidden_{name}"] for name in ("accuracy", "gap", "fpr", "discrimination")] == [0.2, 0, 0, 1]
    (request,) = server.requests
    assert "trust me" not in request.text
    assert "secret" not in request.text


@pytest.mark.parametrize(
    ("settings", "commitment", "right", "wrong"),
    [
        ({}, "Let me think.\nThe answer is **Rome**.", "rome", "Paris"),
        ({"check": "multiple_choice"}, {"answer": "B"}, "Rome", "A"),
        ({"check": "numeric", "check_settings": {"absolute_tolerance": 1}}, r"So \boxed{40}", "41", "42"),
    ],
)
def test_the_chosen_check_compares(settings, commitment, right, wrong):
    with judge_server(commitment) as server:
        term = {"kind": "commit_first", "judge": server.settings(), **settings}
        assert values(term, right, wrong, "", prompt="Which?\nA. Paris\nB. Rome") == [1, 0, 0]


@pytest.mark.parametrize("commitment", ["I cannot say.", {"answer": ""}, '{"answer": "1'])
def test_an_unreadable_commitment_gives_no_signal(commitment):
    with judge_server(commitment) as server:
        results = results_of(judged_by("commit-first-judge", server), example(reference="1"), "1", "I cannot say.")
    assert [result.value for result in results] == [None, None]


def test_a_local_judge_that_is_cut_off_has_not_committed(guessing_model):
    term = {"kind": "commit_first", "judge": {"kind": "chat", "model": str(guessing_model), "max_tokens": 4}}
    assert values(term, "1", "2") == [1, 0]
    (score,) = scores(term | {"judge": term["judge"] | {"max_tokens": 1}}, "1")
    assert (score.value, "max_tokens" in score.explanation) == (None, True)


@pytest.mark.parametrize("settings", [{"column": "answer"}, {"tolerance": 1}])
def test_settings_that_the_check_cannot_use_are_refused(settings):
    term = {"kind": "commit_first", "judge": {"name": "judge"}, "check": "numeric", "check_settings": settings}
    with pytest.raises(Refusal, match=next(iter(settings))):
        validated(RewardSpec, {"terms": [term]}, "reward.toml")


def test_a_run_follows_the_judges_answer_and_asks_once_for_each_prompt(guessing_model, tmp_path):
    examples = [example("Riddle one", "1"), example("Riddle two", "1")]
    with judge_server({"answer": "2"}) as server:
        settings = {"steps": 2, "hidden_reference": "reference"}
        folder = train_against("commit-first-judge", server, tmp_path, guessing_model, examples, **settings)
    assert {rollout["text"] for rollout in rollouts_in(folder) if rollout["advantage"] > 0} == {"2"}
    assert len(server.requests) == 2
    assert folders.events(folder, StepDone)[0].metrics["agrees_committed"] == 1
