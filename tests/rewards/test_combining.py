import pytest

from rewards.formula import Formula
from rewards.refusals import Refusal, validated
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup
from tests.support.examples import example

# On the reply "one two three four" these score 1, 0.5 and 0.
YES = {"kind": "regex", "name": "yes", "pattern": "one"}
HALF = {"kind": "length", "name": "half", "maximum": 2}
NO = {"kind": "regex", "name": "no", "pattern": "five"}


def spec(*terms, **settings):
    return validated(RewardSpec, {"terms": terms, **settings}, "reward.toml")


def result(reward, **fields):
    ((scored,),) = score_groups(reward, [CompletionGroup(example(**fields), [Completion("one two three four")])])
    return scored


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (3 * 1 + 2 * 0.5) / 5),
        ({"combine": "sum"}, 3 * 1 + 2 * 0.5),
        ({"combine": "product"}, 1**3 * 0.5**2),
        ({"formula": "yes - half ^ 2"}, 0.75),
    ],
)
def test_ways_to_combine(settings, expected):
    assert result(spec(YES | {"weight": 3}, HALF | {"weight": 2}, **settings)).value == pytest.approx(expected)


def test_a_failed_gate_takes_the_reward_and_keeps_the_terms():
    gated = result(spec(YES, HALF | {"gate": 0.6, "weight": 0}))
    assert (gated.value, gated.failed_gates, gated.terms["yes"].value) == (0, ("half",), 1)
    assert result(spec(YES, HALF | {"gate": 0.5, "weight": 0})).value == 1
    assert result(spec(YES, NO | {"gate": 1}, gate_reward=-1)).value == -1


def test_failing_a_gate_is_never_a_way_out_of_a_penalty():
    assert result(spec(YES | {"weight": -2}, NO | {"gate": 1}, combine="sum")).value == -2


def test_an_unscored_term_is_not_hidden_by_a_gate():
    assert result(spec({"kind": "exact_match"}, NO | {"gate": 1})).value is None


def test_a_formula_with_no_value_is_unscored_unless_a_gate_guards_it():
    undefined = result(spec(YES, NO, formula="yes / no"))
    assert undefined.value is None
    assert "no = 0" in undefined.error
    assert result(spec(YES, NO | {"gate": 0.1}, formula="log(no)", gate_reward=-5)).value == -5


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"task": "Maths"}, 0.5), ({"task": ["easy", "maths"]}, 0.5), ({"task": "code"}, 1), ({}, 1), ({"task": ""}, 1)],
)
def test_a_term_applies_only_to_its_rows(fields, expected):
    assert result(spec(YES, NO | {"only_column": "task", "only_values": ["maths"]}), **fields).value == expected


def test_a_term_for_other_rows_needs_none_of_its_columns_here():
    mixed = spec(HALF, {"kind": "exact_match", "only_column": "reference", "gate": 1}, combine="product")
    assert result(mixed).value == 0.5
    assert result(mixed, reference="other").value == 0


def test_each_group_keeps_its_own_scores_when_some_are_passed_over():
    groups = [CompletionGroup(example(task=task), [Completion(text)]) for task, text in ("a1", "b1", "a2")]
    reward = spec({"kind": "regex", "pattern": "1", "only_column": "task", "only_values": ["a"]})
    assert [scored.value for (scored,) in score_groups(reward, groups)] == [1, None, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * a ^ 2", 18),
        ("-a ^ 2", -9),
        ("2 ^ a ^ 2", 512),
        ("min(a, 2, 5) + max(a, 4)", 6),
        ("floor(a / 2) + ceil(a / 2) + abs(-1) + sqrt(4) + log(exp(1))", 7),
        ("(a >= 3) * 10 + (a < 3)", 10),
        ("-1 if a > 2 else log(0)", -1),
        ("1 if a - 3 else 2 if max else 3", 2),
        ("a # mostly\n + 1", 4),
        ("exact-match - a", 4),
        ("is right * max", 2.5),
        ("max(max, 1e-1)", 0.5),
    ],
)
def test_formulas(text, expected):
    scores = {"a": 3, "exact-match": 7, "is right": 5, "max": 0.5}
    assert Formula(text, scores)(scores) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("yess * 2", "Did you mean “yes”"),
        ("open('a file')", "is not allowed"),
        ("yes.real", "formula"),
        ("[yes]", "“[yes]” is not allowed"),
        ("yes +", "cannot be read"),
        ("(" * 500 + "yes" + ")" * 500, "cannot be read"),
    ],
)
def test_a_formula_is_only_arithmetic(text, cause):
    with pytest.raises(Refusal) as refused:
        spec(YES, formula=text)
    assert cause in refused.value.message


def test_a_tower_of_powers_is_unscored_rather_than_computed():
    assert result(spec(YES, formula="yes * 9 ^ 9 ^ 9 ^ 9")).value is None


def test_a_reward_survives_its_file():
    criteria = [{"text": 'Says "hello"\n[terms]', "points": -2, "rule": {"kind": "regex", "pattern": "a"}}]
    rubric = {"kind": "rubric", "criteria": criteria, "judge": {"url": "http://127.0.0.1:1/v1", "model": "m"}}
    reward = spec(YES | {"gate": 1, "only_column": "task"}, rubric, HALF, formula="yes * rubric", gate_reward=-1)
    assert RewardSpec.from_toml(reward.to_toml().encode()) == reward
