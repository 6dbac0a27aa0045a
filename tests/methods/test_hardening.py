"""LLM-as-a-Tutor: criteria scored out of 100, and prompts that harden."""

import shutil

import pytest

from rewards.criteria import Criterion
from rewards.judges.tutoring import requirement_question
from rewards.judges.types import Reply, Unreadable
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import example
from tests.support.judge_server import judge_server
from tests.support.tutoring import QUESTION, REQUIREMENT, tutor
from workers.catalogue import entries
from workers.commands import DecideAddition
from workers.events import Added, StepDone


def with_criteria(prompt, **importances):
    rubric = tuple(Criterion(text=text, points=points) for text, points in importances.items())
    return example(prompt).model_copy(update={"rubric": rubric})


EXAMPLES = [with_criteria("1 + 0?", Answers=100), with_criteria("A digit?", Answers=100)]


def prepared(path, model, server, curriculum=None, **settings):
    """Each step is an epoch."""
    terms = [{"kind": "rated_rubric", "judge": server.settings()}]
    curriculum = curriculum or {"kind": "hardening", "tutor": server.settings()}
    settings = {"steps": 3, "samples_per_prompt": 8, "max_new_tokens": 2, "checkpoint_every": 1} | settings
    return folders.prepare(path, model, terms, EXAMPLES, curriculum=curriculum, **settings)


def groups(folder, step):
    return sorted(folders.trace(folder, step), key=lambda group: group["example_index"])


def prompts(folder, step):
    return [group["prompt"][0]["content"] for group in groups(folder, step)]


@pytest.mark.parametrize(
    ("importances", "expected"),
    [
        ({"a90": 100, "b80": 50}, 0.866667),
        ({"a90": 100, "b80": 50, "c20": 75}, 0.644444),
        ({"a90": 9, "b700": 9}, None),
    ],
)
def test_scores_out_of_100_are_weighted_by_importance(importances, expected):
    with judge_server(lambda request: {"score": int(request.criteria[0][1:])}) as server:
        reward = entries()["llm-tutor"].reward.with_judges(lambda _: server.judge(max_attempts=1))
        ((result,),) = score_groups(reward, [CompletionGroup(with_criteria("Q", **importances), [Completion("A")])])
    assert result.value == (expected and pytest.approx(expected, abs=1e-6))


def test_a_mastered_prompt_hardens_until_its_group_no_longer_ties_and_a_resume_keeps_that(tmp_path, guessing_model):
    with judge_server(tutor) as server:
        plain = prepared(tmp_path / "plain", guessing_model, server, {"kind": "shuffled"}, steps=2)
        folder = prepared(tmp_path / "tutored", guessing_model, server)
        assert folders.attempt(plain).outcome == folders.attempt(folder).outcome == "succeeded"
        assert [group["tied"] for group in groups(plain, 2)] == [True, True]
        assert [group["tied"] for group in groups(folder, 2)] == [False, True]
        assert prompts(folder, 2) == [f"1 + 0?\n\n{REQUIREMENT}", "A digit?"]
        hardened = groups(folder, 2)[0]
        assert [criterion["text"] for criterion in hardened["changes"]["rubric"]] == ["Answers", QUESTION]
        for rollout in hardened["rollouts"]:
            assert rollout["reward"] == pytest.approx((20 + 75) / 175 if rollout["text"] == "3" else 0.2)
        assert folders.events(folder, StepDone)[1].metrics["mastered"] == 0.5

        # The tutor is elsewhere on resuming, as when an admin has moved its endpoint.
        shutil.rmtree(folder.checkpoint_path(3))
    with judge_server(tutor) as moved:
        assert folders.attempt(prepared(folder.path, guessing_model, moved)).outcome == "succeeded"
    assert prompts(folder, 3) == [f"1 + 0?\n\n{REQUIREMENT}\n\nBe brief.", "A digit?"]
    reported = [record.addition for event in folders.events(folder, Added) for record in event.records]
    assert [(one.version, one.step) for one in reported] == [(1, 2), (2, 3)]


def test_a_held_addition_waits_for_its_command_while_training_goes_on(tmp_path, guessing_model):
    with judge_server(tutor) as server:
        folder = prepared(tmp_path, guessing_model, server, hold_additions=True, samples_per_prompt=2, overlap="step")
        assert folders.attempt(folder).outcome == "succeeded"
        assert prompts(folder, 3) == ["1 + 0?", "A digit?"]
        (record,) = [record for event in folders.events(folder, Added) for record in event.records]

        folder.commands().append(DecideAddition(key=record.addition.key, approved=True))
        prepared(tmp_path, guessing_model, server, hold_additions=True, samples_per_prompt=2, steps=4)
        assert folders.attempt(folder).outcome == "succeeded"
    assert prompts(folder, 4) == [f"1 + 0?\n\n{REQUIREMENT}", "A digit?"]  # The next requirement waits in its turn.
    assert folders.events(folder, Added)[0].records[0].decision.from_step == 4


def test_a_tutor_needs_its_key_and_counts_against_its_budget(tmp_path, guessing_model):
    with judge_server(tutor) as server:
        keyless = {"kind": "hardening", "tutor": server.settings(api_key_env="UNSET_TUTOR_KEY")}
        finished = folders.attempt(prepared(tmp_path / "keyless", guessing_model, server, keyless))
        assert (finished.outcome, "UNSET_TUTOR_KEY" in finished.reason, server.requests) == ("failed", True, [])

        poor = {"kind": "hardening", "tutor": server.settings(token_budget=100, concurrency=1)}
        folder = folders.prepare(tmp_path / "poor", guessing_model, examples=EXAMPLES, curriculum=poor)
        finished = folders.attempt(folder)
    assert (finished.outcome, "budget" in finished.reason, folder.checkpoint_steps()) == ("failed", True, [1])


def read(**reply):
    return requirement_question(EXAMPLES[0], "1", "1").form.read(Reply(**reply), ())


def test_a_requirement_is_read_with_two_criteria_at_most_and_never_half_a_sentence():
    three = '{"requirement": "Rhyme.", "criteria": [{"question": "A?", "importance": "80"}, "B?", "C?"]}'
    assert [(each.text, each.points) for each in read(text=three).criteria] == [("A?", 80), ("B?", 50)]
    cut = read(unfinished="Use a rhyme. Then also")
    assert (cut.text, cut.criteria[0].text) == ("Use a rhyme.", "The reply meets this requirement: Use a rhyme.")
    for reply in ({"unfinished": "1. Use a"}, {"text": three.replace('"80"', "800")}, {"text": ""}):
        with pytest.raises(Unreadable):
            read(**reply)
