"""What the terms that work on any dataset, with no judge or model, must do."""

import pytest

from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup
from tests.support.examples import ODD_REPLIES, example, reward

# Those that the catalogue's examples bring a dataset for are held to tests/methods/test_contract.py.
KINDS = [
    *("code_tests", "contains", "exact_match", "format", "instructions", "json_schema", "length", "math_answer"),
    *("multiple_choice", "numeric", "python", "regex", "repetition", "similarity", "string_check", "token_f1"),
]
SETTINGS = {
    "format": {"tags": ["think", "final"]},
    "json_schema": {"schema": {"type": "array", "title": 'A "list"\\'}},
    "math_answer": {"timeout_seconds": 0.5},
    "python": {"source": 'def grade(sample, item):\n    return float(sample["output_text"] == """42""")\n'},
    "regex": {"pattern": r"\d+"},
}
EXAMPLE = example(
    "How many?\nA. 41\nB. 42", "42", test_list=["assert f() == 1"], instruction_id_list=["punctuation:no_comma"]
)
# Each is a way to make a careless pattern take quadratic time.
LOOPS = [
    *("語", "9", " ", "1, ", "A ", "A or ", "[", '{"a":', "\\boxed{", "<answer>", "**1** ", "answer is ", "B\n"),
    *("1 or maybe ", "x=", "1 m/", "```\n", "<tool_call>"),
]


def term(kind):
    return {"kind": kind, **SETTINGS.get(kind, {})}


def scores(kind, replies):
    (results,) = score_groups(reward(term(kind)), [CompletionGroup(EXAMPLE, [Completion(text) for text in replies])])
    return [result.terms[kind] for result in results]


def assert_scored(kind, replies):
    for reply, score in zip(replies, scores(kind, replies), strict=True):
        assert score.value is not None, (reply[:30], score.explanation)
        assert 0 <= score.value <= 1
        assert score.explanation
        assert len(score.explanation) < 5000


@pytest.mark.parametrize("kind", KINDS)
def test_any_odd_reply_gets_a_real_score_and_an_explanation(kind):
    assert_scored(kind, ODD_REPLIES)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "math_answer"])
def test_a_huge_reply_gets_a_real_score(kind):
    assert_scored(kind, [f"So{loop * (30_000 // len(loop))}x" for loop in LOOPS])


def test_a_huge_reply_gets_a_real_maths_score():
    """Each loop that reaches the time limit costs a new checker, so one reply holds them all."""
    assert_scored("math_answer", ["".join(loop * 5000 for loop in LOOPS)])


@pytest.mark.parametrize("kind", KINDS)
def test_settings_come_back_from_toml_unchanged(kind):
    spec = reward(term(kind) | {"name": "té rm", "weight": 2.5, "gate": 0.5})
    assert RewardSpec.from_toml(spec.to_toml().encode()) == spec
