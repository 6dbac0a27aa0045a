from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.programs.extraction import as_definitions, as_program, as_script, completing, marked_blocks
from rewards.programs.languages import PYTHON, Language
from rewards.programs.running import in_parallel, quotable
from rewards.programs.suites import COLUMNS, Asserts, BrokenTests, Case, suite_of
from rewards.programs.term import ProgramComponent
from rewards.programs.testing import run_tests
from rewards.programs.toolchains import require_toolchain
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, Needs, later_setting
from rewards.sandbox.isolation import MEGABYTE, Limits
from rewards.sandbox.process import SandboxFailure
from rewards.types import Completion, CompletionGroup, Example, Score

_FAILURES_SHOWN = 3


class CodeTests(ProgramComponent):
    """The share of the example's tests that the reply's program passes, in a sandbox. It reads pairs of input and
    output or, for Python, MBPP's asserts and HumanEval's check.

    A program that does not compile scores 0. If the worker lacks the language's tools, the reply is unscored.
    """

    title = "Code tests"

    kind: Literal["code_tests"] = "code_tests"
    all_or_nothing: bool = Field(False, title="All or nothing", description="1 if every test passes, otherwise 0.")
    timeout_seconds: float = Field(
        15.0, title="Time limit (seconds)", description="For each test. A slower answer fails it.", ge=0.5, le=120
    )
    memory_mb: int = Field(1024, title="Memory limit (MB)", ge=256, le=16384, json_schema_extra=ADVANCED)
    marked_only: bool = later_setting(
        False,
        title="Only the last marked block",
        description="Otherwise unmarked or bare code is run too.",
        json_schema_extra=ADVANCED,
    )
    column: str = Field(
        "", title="Tests' column", description="Empty finds test_list, test or tests.", json_schema_extra=ADVANCED
    )

    def needs(self) -> Needs:
        tests = (self.column,) if self.column else COLUMNS
        return Needs(columns=frozenset({self.language_column} - {""}), one_of=tests, sandbox=True)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        # A policy often repeats itself within a group, and the same answer need run only once.
        distinct = {(at, each.answer): each for at, group in enumerate(groups) for each in group.completions}
        results = in_parallel(lambda key: self.attempt(groups[key[0]].example, distinct[key]), list(distinct))
        scores = dict(zip(distinct, results, strict=True))
        return [[scores[at, each.answer] for each in group.completions] for at, group in enumerate(groups)]

    def score(self, example: Example, completion: Completion) -> Score:
        try:
            suite, language = suite_of(example, self.needs().one_of), self.language_of(example)
            if isinstance(suite, Asserts) and language is not PYTHON:
                raise BrokenTests(f"Each test of a {language.title} program needs an “input” and an “output”.")
            require_toolchain(language)
            if not (sources := self._sources(completion.answer, suite, language)):
                return Score(
                    0.0, f"No block is marked as {language.title}." if self.marked_only else "The reply has no code."
                )
            outcomes = run_tests(sources, suite, Limits(self.timeout_seconds, self.memory_mb * MEGABYTE), language)
        except (BrokenTests, SandboxFailure, Refusal) as error:
            return Score.unscored(str(error))

        numbers: dict[str, list[int]] = {}
        for number, failure in enumerate(outcomes, start=1):
            if failure:
                numbers.setdefault(failure.reason, []).append(number)
        passed = outcomes.count(None)
        notes = [f"{_tests(failed)}: {quotable(reason)}." for reason, failed in numbers.items()][:_FAILURES_SHOWN]
        value = float(not numbers) if self.all_or_nothing else passed / len(outcomes)
        return Score(value, " ".join([f"Passed {passed} of {len(outcomes)}.", *notes]), sources[0])

    def _sources(self, reply: str, suite: Asserts | tuple[Case, ...], language: Language) -> list[str]:
        if self.marked_only:
            readings = [block.code for block in marked_blocks(reply, language)[-1:]]
        elif language is PYTHON:
            readings = as_definitions(reply) if isinstance(suite, Asserts) else as_script(reply)
        else:
            readings = as_program(reply, language)
        return completing(suite.starter, suite.entry_point, readings) if isinstance(suite, Asserts) else readings


def _tests(numbers: list[int]) -> str:
    return f"Test {numbers[0]}" + (f" and {len(numbers) - 1} more" if len(numbers) > 1 else "")
