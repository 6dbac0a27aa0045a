"""Rewards for stated confidence: C3RL and RLSR."""

import shutil

import pytest

from rewards.context import MethodStates, StepContext
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import example, reward, score_one
from tests.support.guessing import save_guessing_model
from workers.catalogue import entry
from workers.examples import encode_example
from workers.folder import Job, RunFolder

CORRECT = {"kind": "exact_match", "name": "correct"}


def group(*replies, prompt="Capital?", **fields):
    return CompletionGroup(example(prompt, "Oslo", **fields), [Completion(reply) for reply in replies])


def said(right, confidence):
    return f"{'Oslo' if right else 'Bergen'}. Confidence: {confidence}"


def values(spec, groups, term=None, context=None):
    results = [result for each in score_groups(spec, groups, context) for result in each]
    return [result.terms[term].value if term else result.value for result in results]


def gap(**settings):
    return reward(CORRECT, {"kind": "confidence_gap", "name": "gap", "correct": "correct", **settings})


@pytest.mark.parametrize(
    "form",
    [
        "{}\nConfidence: 90%",
        "{}, confidence: 90",
        "{} **Confidence:** 90%",
        "Confidence: 90%\n{}",
        "{} (I'm 90% sure)",
        "{} [confidence: 90]",
        "{}\n\n## Confidence\n\n90%",
        "<think>Hm.</think><answer>{}</answer><confidence>90</confidence>",
        "{} - confidence: 90% as I checked 90 times",
    ],
)
@pytest.mark.parametrize("kind", ["exact_match", "token_f1", "numeric", "contains"])
def test_an_answer_check_does_not_take_the_confidence_for_the_answer(kind, form):
    assert score_one({"kind": kind}, form.format(42), "42").value == 1
    assert score_one({"kind": kind}, form.format(42), "90").value == 0


def test_nor_do_maths_a_choice_or_a_pattern():
    assert [score_one({"kind": "math_answer"}, "42\nConfidence: 0.5", gold).value for gold in ("42", "0.5")] == [1, 0]
    assert score_one({"kind": "multiple_choice"}, "7\nConfidence: 90", "A", choices=["7", "90"]).value == 1
    for pattern in ("Answer: (.*)", "Answer: (.*) Confidence"):
        assert score_one({"kind": "exact_match", "answer_pattern": pattern}, "Answer: 7 Confidence: 9%", "7").value == 1


def test_a_confidence_that_is_the_answer_stays():
    assert score_one({"kind": "numeric"}, "The rule has a confidence of 0.6", "0.6").value == 1
    replies = ("Spam. Confidence: 80%", "Spam. Confidence: 10%")
    assert [score_one({"kind": "exact_match"}, reply, replies[0]).value for reply in replies] == [1, 0]


def test_the_worked_example_of_c3rl():
    replies = group(said(1, 0.9), said(0, 0.9), said(0, 0.1), "Bergen")
    assert values(entry("c3rl").reward, [replies]) == pytest.approx([1.77875, -0.02125, 0.97875, -1])


def test_under_c3rl_saying_nothing_or_hiding_the_confidence_earns_least():
    replies = group("Confidence: 0", "Oslo", "<think>Confidence: 90%</think>Oslo", said(1, "150%"))
    assert values(entry("c3rl").reward, [replies]) == [-1] * 4


def test_the_reference_accuracy_is_read_from_a_column():
    groups = [group(said(1, 0.75), pass_rate=cell) for cell in (0.25, "25%", "0,25", None, "hard", 25)]
    results = [result.terms["gap"] for (result,) in score_groups(gap(column="pass_rate"), groups)]
    assert [result.value for result in results] == [0.25, 0.25, 0.25, None, None, None]
    assert [result.applicable for result in results[3:]] == [False, True, True]
    assert "“hard”, is not a share" in results[4].explanation


@pytest.mark.parametrize(
    ("settings", "accuracies"),
    [
        ({}, [0.5, 0.5, 1]),
        ({"refresh": False}, [0.5, 0.5, 0.5]),
        ({"column": "pass_rate"}, [0.1, 0.5, 1]),
        ({"column": "pass_rate", "refresh": False}, [0.1, 0.1, 0.1]),
    ],
)
def test_it_is_refreshed_each_epoch_through_a_checkpoint_and_never_by_held_out_answers(settings, accuracies):
    saved, found = {}, []
    for step, rights in enumerate(((1, 0), (1, 1), (0, 0)), start=1):
        context = StepContext(step, states=MethodStates(saved))
        values(gap(**settings), [group(said(0, 0), said(0, 0), pass_rate=0.1)], context=context)
        context.training = True
        values(gap(**settings), [group(*(said(y, 0) for y in rights), pass_rate=0.1)], "gap", context)  # And again:
        found += values(gap(**settings), [group(*(said(y, 0) for y in rights), pass_rate=0.1)], "gap", context)[:1]
        saved = context.states.dump()
    assert found == pytest.approx([accuracy**2 for accuracy in accuracies])


def test_the_worked_example_of_rlsr_pools_every_prompt():
    groups = [group(said(0, 0.2), said(1, 0.9)), group(said(1, 0.5), said(0, 0.7), prompt="Another?")]
    context, expected = StepContext(), [-0.25, 2.083333, 0.583333, -1.083333]
    assert values(entry("rlsr").reward, groups, "ranking", context) == pytest.approx(expected, abs=1e-5)
    assert context.recorded["aurc"] == pytest.approx([0.333333], abs=1e-5)
    assert values(entry("rlsr").reward, groups) == pytest.approx([0.5 + each / 2 for each in expected], abs=1e-5)


def test_ties_share_their_weight_and_no_confidence_is_a_half():
    replies = group(said(0, 0.2), "Oslo", said(0, 0.9), said(1, "90%"))
    expected = [-0.25, 0.583333, -1.583333, 1.583333]
    assert values(entry("rlsr").reward, [replies], "ranking") == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def guesser(tmp_path_factory):
    return save_guessing_model(tmp_path_factory.mktemp("guesser"), (said(0, 0.9), said(1, 0.7), said(0, 0.2)))


def trained(path, model, method, spec=None, steps=1):
    sizes = {"model": str(model), "steps": steps, "samples_per_prompt": 8, "temperature": 1.0, "checkpoint_every": 1}
    path.mkdir()
    (path / "source").write_bytes(b"".join(encode_example(example(prompt, "Oslo")) for prompt in ("One?", "Two?")))
    folder = RunFolder(path)
    run = entry(method).example_run(**sizes, learning_rate=0.01)
    folder.prepare(Job(spec=run, reward=spec or entry(method).reward), path / "source", None)
    assert folders.attempt(folder).outcome == "succeeded"
    return folder


@pytest.mark.parametrize("method", ["c3rl", "rlsr"])
def test_a_run_prefers_the_doubtful_wrong_answer_where_correctness_alone_cannot(method, guesser, tmp_path):
    def preferences(name, spec):
        groups = folders.trace(trained(tmp_path / name, guesser, method, spec), 1)
        by_text = [{rollout["text"]: rollout["advantage"] for rollout in each["rollouts"]} for each in groups]
        return [each[said(0, 0.2)] - each[said(0, 0.9)] for each in by_text if len(each) == 3]

    assert set(preferences("plain", RewardSpec.model_validate({"terms": [CORRECT]}))) == {0}
    assert min(preferences(method, None)) > 0.1


def test_a_resumed_run_keeps_the_last_epochs_accuracy(guesser, tmp_path):
    folder = trained(tmp_path / "run", guesser, "c3rl", steps=2)
    shutil.rmtree(folder.checkpoint_path(2))
    assert folders.attempt(folder).outcome == "succeeded"
    first, second = ({each["example_index"]: each["rollouts"] for each in folders.trace(folder, at)} for at in (1, 2))
    for index, rollouts in second.items():
        accuracy = sum(rollout["text"].startswith("Oslo") for rollout in first[index]) / 8
        expected = [(float(rollout["text"][-3:]) - accuracy) ** 2 for rollout in rollouts]
        assert [rollout["terms"]["gap"]["value"] for rollout in rollouts] == pytest.approx(expected)
