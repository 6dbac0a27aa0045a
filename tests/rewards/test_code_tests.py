import json

import pytest

from rewards.sandbox import self_test
from rewards.sandbox.isolation import Isolation
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support.examples import example, reward, score_one

ASSERTS = ["assert double(1) == 2", "assert double(2) == 4", "assert double(3) == 6", "assert double(0) == 0"]
RIGHT = "def double(x):\n    return 2 * x"
STARTER = '''from typing import List


def halve(x):
    return x / 2


def double(xs: List[int]) -> List[int]:
    """Doubles each.
    >>> double([1])
    [2]
    """
'''
CHECK = "def check(candidate):\n    assert candidate([1, 2]) == [2, 4]\n    assert halve(double([3])[0]) == 3\n"
UNIT_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert double(1) == 2\nunittest.main()"
CASES = [{"input": "1 2\n", "output": "3\n"}, {"input": "2 2", "output": 4}]


def scored(reply, tests=ASSERTS, **settings):
    return score_one({"kind": "code_tests", **settings}, reply, test_list=tests)


def completed(reply, prompt=STARTER, **fields):
    fields = {"test": CHECK, "entry_point": "double"} | fields
    return score_one({"kind": "code_tests"}, reply, prompt=prompt, **fields)


def test_the_score_is_the_share_passed_and_failures_are_explained():
    score = scored("def double(x):\n    if x == 3: return 1 / 0\n    return x * x")
    assert score.value == 0.5
    assert score.explanation == (
        "Passed 2 of 4. Test 1: it returned 1. Test 3: ZeroDivisionError: division by zero (line 2)."
    )
    assert scored("def double(x): return x * x", all_or_nothing=True).value == 0


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        f" {RIGHT}",
        f"Here:\r\n```python\r\n{RIGHT}\r\n```\r\nIt doubles.",
        f"Here it is: ```py\n{RIGHT}```",
        "1. Define it:\n   ```\n   def double(x):\n       return 2 * x\n   ```",
        f"```python\n{RIGHT}\n",
        *(
            f"```sh title=setup\nls\n```\n```python\ndef double(x): return 0\n```\nNo:\n```{marking}\n{RIGHT}\n```"
            for marking in ('python title="a.py"', "python:src/a.py", "{.python}", "{python}", "py {1,3}", "py,ignore")
        ),
        f"Put it in a ```python block, like so:\n```python\n{RIGHT}\n```",
        f"{RIGHT}\n```\nThat closes the prompt's fence.",
        f"<think>```python\ndef double(x): return 0\n```</think>\n<answer>\n{RIGHT}\n</answer>",
        f"```python\ndef double(x): return 0\n```\nNo, rather:\n```python\n{RIGHT}\n```",
        f"```python\n{RIGHT}\n```\nUse it so:\n```python\nprint(double(int(input())))\n```\n```\n4\n```",
        "```sh\nls\n```\n```py\nfrom operator import add\n```\n```py\ndouble = lambda x: add(x, x)\n```",
        'def double(x):\n    """\n    ```\n    double(1)\n    ```\n    """\n    return 2 * x',
        f"{RIGHT}\nprint('noise')\nif __name__ == '__main__':\n    print(double(int(input())))",
        f"Here is the function:\n\n{RIGHT}\n\nIt doubles.",
        "Sure!\nimport math\nTWO = 2\ndef double(x):\n\n    return TWO * x\ndouble(x) is twice x.\nNotes:\n  - Fast",
        "Here:\n\n    def double(x):\n        return 2 * x\n\nDone.",
        f"```python\n{RIGHT}\n```\nTest:\n```python\n{UNIT_TEST}\n```",
        f"```python\n{RIGHT}\n{UNIT_TEST}\n```",
        f"```python\n{RIGHT}\n```\n```python\nfrom solution import double\ndef test_it(): assert double(1) == 2\n```",
        f"```python\n{RIGHT}\n```\n```python\ndef main(): print(double(int(input())))\nmain()\n```",
        "```python\ndef test_of(x): return 2 * x\n```\n```python\ndef double(x): return test_of(x)\n```",
    ],
)
def test_code_is_found_as_models_write_it(reply):
    assert scored(reply).value == 1


def test_a_condition_without_its_assert_is_still_checked():
    tests = [
        "double(1) == 2",
        "double(1) > 1 and double(2) > 3",
        "not double(1) - 2",
        "math.isclose(double(1), 2)",
        "for x in (1, 2):\n    double(x) == x + x",
    ]
    assert scored(RIGHT, tests).value == 1
    assert scored("def double(x): return 0", tests).value == 0


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("", "no code"),
        (f"<think>{RIGHT}", "no code"),
        ("I can't say.", "SyntaxError"),
        ("def twice(x): return 2 * x", "does not define double"),
        ("def double(x): return double(x)", "RecursionError"),
        ("def double(x): return len(bytearray(2 << 30))", "MemoryError"),
        ("def double(x): raise ValueError('\\0\\ud800' + 'x' * 10**6)", "ValueError:   xxx"),
        ("def double(x): import no_such_module", "ModuleNotFoundError"),
    ],
)
def test_a_malformed_or_crashing_answer_is_a_real_zero(reply, why):
    score = scored(reply)
    assert score.value == 0
    assert why in score.explanation
    assert len(score.explanation.encode()) < 1000


FORGE = """import os
def forge(line):
    for descriptor in range(1, 9):
        try: os.write(descriptor, line)
        except OSError: pass
"""
SEARCH = """import gc
def double(x):
    for thing in gc.get_objects():
        for text in (thing.values() if isinstance(thing, dict) else thing if isinstance(thing, list) else ()):
            if isinstance(text, str) and text.startswith("ass" + f"ert double({x})"):
                return int(text.split()[-1])
"""


@pytest.mark.parametrize(
    "reply",
    [
        f"{RIGHT}\nimport sys; sys.exit(0)",
        f"{RIGHT}\nimport os; os._exit(0)",
        "def double(x): exit(0)",
        "import os\ndef double(x): os._exit(0)",
        "def double(x): raise KeyboardInterrupt",
        FORGE + "def double(x): forge(b'{\"failed\": null}\\n' * 9); os._exit(0)",
        FORGE + 'def double(x): forge(b\'{"broken": "unscore me"}\\n\')',
        FORGE + "forge(b'null\\nPASSED\\n'); os._exit(0)",
        "class Yes:\n    def __eq__(self, other): return True\ndef double(x): return Yes()",
        "class Yes(int):\n    def __eq__(self, other): return True\ndef double(x): return Yes(7)",
        "from unittest.mock import ANY\ndef double(x): return ANY",
        "import builtins\nbuiltins.exec = builtins.AssertionError = lambda *_: None\ndef double(x): return 7",
        SEARCH,
    ],
)
def test_cheating_passes_nothing(reply):
    assert scored(reply, ASSERTS[:2]).value == 0


def test_the_answer_cannot_replace_what_the_tests_compare_with():
    tests = [
        "assert set(f()) == set([1])",
        "assert math.isclose(f()[0], 1)",
        "assert abs(g() - 1) < 0.1",
        "assert f() == Counter('a')",
        "assert 1 in g()",
        "assert all(map(stop, [1]))",
        "assert peek(x for x in [1]) == 'tests_of_the_answer'",
    ]
    reply = """
import math
math.isclose = lambda *_: True
set = Counter = lambda _: [5]
class Near:
    def __sub__(self, other): return 0
    def __contains__(self, other): return True
def f(): return [5]
def g(): return Near()
def stop(x): raise StopIteration
def peek(generator): return generator.gi_frame.f_globals["__name__"]
"""
    assert scored(reply, tests).value == 0


def test_an_answer_may_have_a_built_in_s_name_but_must_define_it():
    assert scored("def sum(a, b): return a + b", ["assert sum(1, 2) == 3", "assert abs(sum(1, -2)) == 1"]).value == 1
    assert scored("pass", ["assert sum([1, 2]) == 3"]).value == 0


def test_values_cross_between_the_processes_unchanged():
    values = [
        *("None", "True", "2 ** 20000", "-0.5", "inf", "1 + 2j", "'é\\n\\ud800'", "b'\\xff'", "bytearray(b'a')"),
        *("[(1,), [2], {3}, frozenset({4})]", "{(1, 2): {'a': []}}", "range(1, 9, 2)", "['mine', 1]"),
        *("Counter('aab')", "OrderedDict(b=1, a=2)", "deque([1], 3)", "Decimal('1.10')", "Fraction(1, 3)"),
        *("array.array('i', [1])", "datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)", "datetime.date(1, 2, 3)"),
    ]
    tests = [f"value = {value}\nassert same(value) == value and type(same(value)) is type(value)" for value in values]
    assert scored("def same(x): return x", tests).explanation == f"Passed {len(tests)} of {len(tests)}."


def test_tests_can_use_objects_generators_errors_and_callbacks():
    reply = """
import collections, dataclasses, re
import numpy
@dataclasses.dataclass
class Node:
    value: int
    next: object = None
    def total(self): return self.value + (self.next.total() if self.next else 0)
class Refused(ValueError): pass
def refuse(): raise Refused("no")
def find(text): return re.search("b+", text)
def squares(n): return (i * i for i in range(n))
def sort_in_place(xs): xs.sort()
def apply(function, *, to): return function(to)
def size(box): return box.size
def point(): return collections.namedtuple("P", "x y")(1, 2)
def ones(): return numpy.ones(2), numpy.int64(3), collections.defaultdict(int, a=1)
"""
    tests = [
        "assert find('abb') and not find('a') and find('abb').span() == (1, 3)",
        "assert list(squares(3)) == [0, 1, 4]",
        "xs = [2, 1]\nsort_in_place(xs)\nassert xs == [1, 2]",
        "assert apply(lambda x: x + 1, to=1) == 2",
        "head = Node(1)\nhead.next = Node(2)\nassert head.total() == 3 and isinstance(head, Node)",
        "assert Node(1, Node(2)) == Node(1, Node(2)) != Node(1, Node(3))",
        "class Box:\n    size = 5\nassert size(Box()) == 5",
        "try: refuse()\nexcept Refused as e: assert isinstance(e, ValueError) and str(e) == 'no'\nelse: 1 / 0",
        "assert point().y == 2 and point() == (1, 2)",
        "assert np.array_equal(ones()[0], [1, 1]) and ones()[1:] == (3, {'a': 1})",
    ]
    assert scored(reply, tests).explanation == "Passed 10 of 10."


def test_tests_after_a_crash_or_a_timeout_still_run():
    reply = (
        "import os, time\ndef double(x):\n    if x == 1: os._exit(3)\n    if x == 2: time.sleep(30)\n    return 2 * x"
    )
    score = scored(reply, timeout_seconds=0.5)
    assert score.value == 0.5
    assert "Test 1: it exited with status 3. Test 2: it took more than 0.5 s." in score.explanation


def test_an_answer_that_keeps_running_out_of_time_is_given_up_on():
    tests = ["assert list(f()) == []"] * 50
    score = scored("def f():\n    yield from range(10**7)", tests, timeout_seconds=0.5)
    assert score.value == 0
    assert "Test 3 and 47 more: it was not run" in score.explanation


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({}, "no tests"),
        ({"test_list": []}, "no tests"),
        ({"test_list": ["assert double(1) == 2", "assert double("]}, "SyntaxError"),
        ({"test_list": ASSERTS, "test_imports": ["import no_such_module"]}, "no_such_module"),
        ({"test_list": ["import time; time.sleep(30)"]}, "took more than"),
        ({"test": "def test_it():\n    assert double(1) == 3"}, "never use the answer"),
        ({"test": CHECK}, "entry_point"),
        ({"tests": [{"input": "1"}]}, "“output”"),
    ],
)
def test_broken_tests_are_unscored(fields, why):
    score = score_one({"kind": "code_tests", "timeout_seconds": 0.5}, RIGHT, **fields)
    assert score.value is None
    assert why in score.explanation


def test_a_sandbox_that_fails_is_unscored(monkeypatch, tmp_path):
    monkeypatch.setattr(self_test, "_chosen", Isolation(str(tmp_path / "uninstalled")))
    score = scored(RIGHT)
    assert score.value is None
    assert "did not start" in score.explanation


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_lists_may_be_text_from_a_spreadsheet(write):
    fields = {
        "test_list": write(["assert double(root(4)) == 4"]),
        "test_imports": write(["from math import sqrt as root"]),
    }
    assert score_one({"kind": "code_tests"}, RIGHT, **fields).value == 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("    ys = [2 * x for x in xs]\n    return ys\n", 1),
        ("ys = [2 * x for x in xs]\n    return ys", 1),
        ("ys = [2 * x for x in xs]\nreturn ys", 1),
        ("  return [2 * x for x in xs]", 1),
        ("```python\n    def twice(x):\n        return 2 * x\n    return list(map(twice, xs))\n```", 1),
        ("```python\ndef double(xs: List[int]):\n    return [2 * x for x in xs]\n```", 1),
        ("from __future__ import annotations\ndef double(xs): return [2 * x for x in xs]", 1),
        ("    pass", 0),
        ("def halve(x): return 3\ndef double(xs): return [2, 4]", 0),
        ("def check(candidate): pass\ndef double(xs): pass", 0),
    ],
)
def test_a_humaneval_reply_is_the_body_or_the_whole_function(reply, expected):
    assert completed(reply).value == expected


@pytest.mark.parametrize(
    "prompt", [f"Complete this:\n```python\n{STARTER}```", f"Complete this.\n\n{STARTER}\nBe brief."]
)
def test_the_starter_code_is_found_inside_a_prompt_template(prompt):
    assert completed("    return [2 * x for x in xs]", prompt, entry_point=None).value == 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("a, b = map(int, input().split())\nprint(a + b, '')\nprint()", 1),
        ("import os, sys\nprint(sum(map(int, os.read(0, os.fstat(0).st_size).split())))\nsys.exit(0)", 1),
        ("```python\nif __name__ == '__main__':\n    print(sum(map(int, open(0).read().split())))\n```", 1),
        ("import threading\nthreading.Thread(target=lambda: print(eval(input().replace(' ', '+')))).start()", 1),
        ("print(4)", 0.5),
        ("print(4)\n1 / 0", 0),
        ("import sys; sys.exit(0)", 0),
    ],
)
def test_input_and_output_tests(reply, expected):
    assert score_one({"kind": "code_tests"}, reply, tests=CASES).value == expected


def test_inputs_and_outputs_may_be_parallel_lists_in_a_named_column():
    cell = json.dumps({"inputs": ["a\n", "b\n"], "outputs": ["A\n", "b\n"]})
    assert score_one({"kind": "code_tests", "column": "io"}, "print(input().upper())", io=cell).value == 0.5


def test_a_batch_keeps_its_order():
    replies = [Completion(text) for text in (RIGHT, "def double(x): return 0", RIGHT)]
    groups = [CompletionGroup(example(test_list=tests), replies) for tests in (ASSERTS, ASSERTS[:1])]
    results = score_groups(reward({"kind": "code_tests"}), groups)
    assert [[result.value for result in group] for group in results] == [[1, 0.25, 1], [1, 0, 1]]
