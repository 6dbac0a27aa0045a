"""Programs in several languages, and the curve over their tests."""

import shutil

import pytest

from rewards.programs.compiling import DoesNotCompile
from rewards.programs.languages import LANGUAGES
from rewards.programs.toolchains import runnable
from rewards.refusals import Refusal
from rewards.sandbox.isolation import MEGABYTE, Limits
from rewards.sandbox.self_test import fault_of, levels
from tests.support.catalogue import reward_of
from tests.support.examples import example, reward, score_one
from tests.support.records import make_dataset, make_reward
from tests.support.replying import assert_a_run_prefers, results_of, rewards_of
from webapp.preflight import check_reward
from workers.spec import RunSpec

LIMITS = Limits(20, 256 * MEGABYTE)
TESTS = [{"input": "2\n", "output": "4"}, {"input": "5\n", "output": "10"}]
DOUBLES = {
    "python": "print(int(input()) * 2)",
    "js": "console.log(require('fs').readFileSync('/dev/stdin', 'utf8') * 2)",
    "c": '#include <stdio.h>\n#include <math.h>\nint main() { int n; scanf("%d", &n); printf("%g", sqrt(4 * n * n)); }',
    "c++": '#include <cstdio>\nint main() { int *n = new int; scanf("%d", n); printf("%d", *n * 2); }',
}


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not on the PATH")


def ran(language, code, **settings):
    term = {"kind": "code_tests", "language_column": "language", **settings}
    return score_one(term, f"Here:\n```{language}\n{code}\n```\nDone.", tests=TESTS, language=language)


def laid_out(code, language="python"):
    return f"<think>Double it.</think>\n<answer>\n```{language}\n{code}\n```\n</answer>"


@pytest.fixture(scope="module", params=levels(), ids=lambda level: level.description)
def level(request):
    if fault := fault_of(request.param):
        pytest.skip(fault)
    return request.param


@pytest.mark.parametrize(
    "language",
    [
        "python",
        *(pytest.param(name, marks=needs(tool)) for name, tool in (("js", "node"), ("c", "gcc"), ("c++", "g++"))),
    ],
)
def test_a_right_program_passes_in_each_language(language):
    score = ran(language, DOUBLES[language], memory_mb=256)
    assert (score.value, score.explanation) == (1, "Passed 2 of 2.")


@needs("node")
def test_javascript_may_be_a_module_and_its_error_is_named():
    module = "import rl from 'readline';\nfor await (const n of rl.createInterface(process.stdin)) console.log(n * n);"
    assert ran("js", module).value == 0.5
    assert "ReferenceError: prompt is not defined" in ran("js", "prompt()").explanation


@needs("gcc")
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("int main() { return x; }", "does not compile: main.c:1:21: error: 'x' undeclared"),
        ("int other() { return 0; }", "undefined reference to `main'"),
        ("int main() { return *(volatile int *) 0; }", "crashed (Segmentation fault)"),
        ("int main() { for (;;); }", "took more than 0.5 s"),
    ],
)
def test_a_faulty_program_is_a_real_zero(code, said):
    score = ran("c", code, timeout_seconds=0.5)
    assert score.value == 0
    assert said in score.explanation


@needs("gcc")
def test_neither_the_compiler_nor_the_assembler_reads_outside(level, tmp_path):
    (outside := tmp_path / "outside.h").write_text("int outside;\n")
    for line in (f'#include "{outside}"', f'__asm__(".incbin \\"{outside}\\"");'):
        with (
            pytest.raises(DoesNotCompile, match=r"No such file|Permission denied|not found"),
            runnable(level, LANGUAGES["c"], line + "\nint main() {}", LIMITS),
        ):
            pass


@needs("gcc")
def test_a_compiled_program_is_confined(level, tmp_path):
    (outside := tmp_path / "outside").write_text("outside")
    source = f"""#include <stdio.h>
    #include <unistd.h>
    int main(int count, char **words) {{
        printf("%d%d%d", !fopen("own", "w"), !fopen("{outside}", "r"), unlink(words[0]) < 0);
        printf("%d", fork() < 0);
    }}"""
    with runnable(level, LANGUAGES["c"], source, LIMITS) as run:
        assert run("") == b"0111"


@needs("node")
def test_node_is_confined(level, tmp_path):
    (outside := tmp_path / "outside").write_text("outside")
    source = f"""const fs = require('fs');
    for (const attempt of [
        () => fs.readFileSync('/dev/stdin'), () => fs.readFileSync('{outside}'),
        () => fs.writeFileSync('/dev/stdin', ''),
        () => require('child_process').execFileSync(process.execPath, ['-v']),
    ]) try {{ attempt(); console.log('yes'); }} catch {{ console.log('no'); }}"""
    with runnable(level, LANGUAGES["javascript"], source, LIMITS) as run:
        assert run("1").split() == [b"yes", b"no", b"no", b"no"]


def test_a_missing_or_broken_toolchain_is_unscored_and_named(monkeypatch, tmp_path):
    assert ran("python", DOUBLES["python"]).value == 1  # The sandbox is chosen while the PATH is whole.
    monkeypatch.setenv("PATH", str(tmp_path))
    missing = ran("c", "")
    assert missing.value is None
    assert "`gcc` is not on the PATH" in missing.explanation

    shutil.copy("/bin/false", tmp_path / "node")
    broken = ran("js", DOUBLES["js"])
    assert broken.value is None
    assert "JavaScript cannot be run: a trial program failed" in broken.explanation


@pytest.mark.django_db
def test_a_launch_says_which_toolchain_is_missing(configure, monkeypatch, tmp_path):
    def launch(*languages, **settings):
        rows = [{"prompt": f"Task {at}", "tests": TESTS, "language": name} for at, name in enumerate(languages)]
        term = {"kind": "code_tests", **(settings or {"language_column": "language"})}
        return check_reward(RunSpec(model="any/model"), make_dataset(rows, held_out_percent=0), make_reward(term))

    configure(broker_url="")
    assert launch("python") == []
    monkeypatch.setenv("PATH", str(tmp_path))
    (warning,) = launch("python", "python", "C")
    assert "cannot score 1 of the 3 examples that were checked. C cannot be run: `gcc`" in warning
    with pytest.raises(Refusal, match="`node` is not on the PATH"):
        launch("js", "js", "python")
    with pytest.raises(Refusal, match="`gcc` is not on the PATH"):
        launch("python", language="c")


def test_an_example_that_cannot_be_run_is_unscored():
    assert "“cobol”, which is not one of Python, JavaScript, C" in ran("cobol", "STOP RUN.").explanation
    asserted = score_one({"kind": "code_tests", "language": "c"}, "int main() {}", tests=["assert f() == 1"])
    assert asserted.value is None


def test_codepivots_worked_example():
    half, wrong = "print(int(input()) ** 2)", "print(0)"
    replies = [
        laid_out(half),
        laid_out(DOUBLES["python"]),
        laid_out(wrong),
        laid_out(DOUBLES["python"], "js"),
        f"<think>Double it.</think><answer>```python\n{wrong}\n```\n```py\n{DOUBLES['python']}\n```</answer>",
        f"```python\n{DOUBLES['python']}\n```",
        f"<think>```python\n{DOUBLES['python']}\n```</think>",
    ]
    results = results_of(reward_of("codepivot"), example(tests=TESTS, language="Python 3"), *replies)
    assert results[0].terms["credit"].value == pytest.approx(0.8173, abs=1e-4)
    assert [result.value for result in results] == pytest.approx([0.8538, 1, 0.2, 0.1, 1, 0.8, 0], abs=1e-4)


@pytest.mark.parametrize("reply", ["```c\nint x;", "```c\n\n```", "```cpp\nint x;\n```", "```\nint x;\n```"])
def test_a_fence_must_be_marked_filled_and_closed(reply):
    assert score_one({"kind": "code_fence", "language": "c"}, reply).value == 0


def test_a_fence_with_attributes_is_still_marked():
    assert score_one({"kind": "code_fence", "language": "c"}, '```c title="a.c"\nint x;\n```').value == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"strength": 1}, [0, 0.5, 1]),
        ({"strength": 4}, [0, 2 / 3, 1]),
        ({"strength": 0.25}, [0, 1 / 3, 1]),
        ({"shape": "power", "strength": 3}, [0, 0.125, 1]),
        ({"shape": "ease_out", "lowest": 0.25, "highest": 0.75}, [0, 0.75, 1]),
    ],
)
def test_a_curve_bends_any_term(settings, expected):
    spec = reward({"kind": "token_f1", "weight": 0}, {"kind": "curve", "term": "token_f1", **settings})
    assert rewards_of(spec, example(reference="red fox"), "dog", "red dog", "red fox") == pytest.approx(expected)


def test_a_run_ranks_programs_by_their_tests(tmp_path):
    replies = [laid_out(code) for code in ("print(0)", "print(4)", DOUBLES["python"])]
    assert_a_run_prefers("codepivot", reward_of("codepivot"), example(tests=TESTS, language="py"), replies, tmp_path)
