import pytest

from rewards.calculator import calculate
from tests.support.examples import example
from tests.support.scripted import Steps, rollouts_of, trained_text
from workers.methods.environments.tools import Tools, calls_in
from workers.records import group_record


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("123456789 * 987654321", "121932631112635269"),
        ("0.1 + 0.2", "0.3"),
        ("1,200 ÷ 8 =", "150"),
        ("2^10 - sqrt(16)", "1020"),
        ("-7 // 2 + -7 % 3", "-2"),
        ("2^130 % 7 + 7 % -2 + 7.5 // -2", str(2**130 % 7 - 1 - 4)),
        ("(10^39 - 1) // 10^38", "9"),
        ("1 / 3", "0.333333333333"),
        ("10 ** 50", "1.000000000000e+50"),
    ],
)
def test_the_calculator_is_exact(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        "",
        "1 / 0",
        "9**9**9",
        "open('x')",
        "(" * 500,
        "1j",
        "2^200 % 7",
        "12*7=84",
        "5 % 0",
        "True",
        "\x00",
        "sqrt(-1)",
        "ln(0)",
        "1e99999999",
        "1" * 2000,
    ],
)
def test_the_calculator_refuses_anything_else(expression):
    with pytest.raises(ValueError, match=r"arithmetic|no value|at most"):
        calculate(expression)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("So <Calculator>1+1</Calculator> and <python>\n2\n</python>", [("calculator", "1+1"), ("python", "\n2\n")]),
        ('<tool_call>{"name": "python", "arguments": {"code": "1"}}</tool_call>', [("python", "1")]),
        ('<tool_call>{"name": "calculator", "arguments": "{\\"x\\": 3}"}', [("calculator", "3")]),
        ("<tool_call>[oops</tool_call>", [("", "[oops")]),
        ("It is 4. <calculator>", []),
    ],
)
def test_calls_are_read_in_either_form(reply, calls):
    assert list(calls_in(reply)) == calls


@pytest.mark.parametrize(
    ("code", "result", "failed"),
    [
        ("print('a')\nsum(range(5))", "a\n10", False),
        ("```python\nfor n in (1, 2):\n    n\n```", "(nothing was printed)", False),
        ("1 / 0", "ZeroDivisionError: division by zero (line 1)", True),
        ("while True: pass", "more than 1 s", True),
        ("print('x' * 999)", "x… (cut)", False),
    ],
)
def test_python_gives_what_it_printed_or_its_error(code, result, failed):
    call = Tools(call_seconds=1 if "while" in code else 20).call("python", code)
    assert (result in call.result, call.failed) == (True, failed), call.result


def test_python_cannot_read_outside_files(tmp_path):
    (secret := tmp_path / "secret").write_text("classified")
    call = Tools().call("python", f"open({str(secret)!r}).read()")
    assert (call.failed, "classified" in call.result) == (True, False)


def test_a_tools_result_is_read_but_not_trained_on_and_a_failed_call_costs():
    steps = Steps(
        examples=[example("6 * 7?", "42")], samples_per_prompt=2, environment={"kind": "tools", "python": False}
    )
    used, failed = rollouts_of(steps.take(["<calculator>6*7</calculator>", "<python>1</python>", "42", "41"]))
    assert "<python>" not in steps.policy.batches[0][0]
    assert steps.policy.batches[1][0].endswith("<tool_response>\n42\n</tool_response>|")
    assert trained_text(used) == "<calculator>6*7</calculator>$42$"
    assert [(one.reward, one.episode_return) for one in (used, failed)] == [(1, 0), (0, -0.1)]
    assert failed.turns[1].calls[0].result.startswith("Error: Call calculator")


def test_half_a_surrogate_pair_in_a_call_can_be_stored():
    call = r'<tool_call>{"name": "calculator", "arguments": {"x": "1\ud800"}}</tool_call>'
    steps = Steps(samples_per_prompt=2, environment={"kind": "tools", "python": False})
    assert '"given":"1?"' in group_record(steps.take([call, "no", "no"]).groups[0]).model_dump_json()


def test_a_final_answer_that_its_turns_limit_cuts_is_cut_off():
    steps = Steps(samples_per_prompt=2, environment={"kind": "tools", "python": False, "turn_tokens": 10})
    assert [one.truncated for one in rollouts_of(steps.take(["let me think again", "yes"]))] == [True, False]
