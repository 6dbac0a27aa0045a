"""Runs a reply's code against its example's tests. The code never shares a process with what judges it."""

import json
import reprlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from rewards.programs.compiling import DoesNotCompile
from rewards.programs.inside import answer, asserts, script
from rewards.programs.languages import PYTHON, Language
from rewards.programs.running import started
from rewards.programs.suites import Asserts, BrokenTests, Case
from rewards.programs.toolchains import Run, runnable
from rewards.sandbox.isolation import Limits
from rewards.sandbox.process import Confined, OutOfTime, Stopped
from rewards.sandbox.self_test import isolation_in_use

# An endless loop would otherwise cost the time limit once for every test.
_MOST_TIMEOUTS = 2


@dataclass(frozen=True)
class Failure:
    reason: str
    out_of_time: bool = False


class _CannotLoad(Exception):
    """The answer fails before any test, and so fails them all."""


def run_tests(
    sources: list[str], suite: Asserts | tuple[Case, ...], limits: Limits, language: Language = PYTHON
) -> list[Failure | None]:
    """For each test, how the answer failed it, or None if it passed."""
    if isinstance(suite, Asserts):
        count, outcomes = len(suite.tests), _asserted(sources, suite, replace(limits, turns=len(suite.tests) + 2))
    else:
        count, outcomes = len(suite), _each_compared(sources, suite, limits, language)
    results: list[Failure | None] = []
    rest = Failure(f"it was not run, after {_MOST_TIMEOUTS} tests had run out of time")
    with closing(outcomes):  # type: ignore[type-var]
        try:
            for outcome in outcomes:
                results.append(outcome)
                if sum(bool(result and result.out_of_time) for result in results) == _MOST_TIMEOUTS:
                    break
        except _CannotLoad as error:
            rest = Failure(str(error))
    return results + [rest] * (count - len(results))


def _each_compared(
    sources: list[str], cases: tuple[Case, ...], limits: Limits, language: Language
) -> Iterator[Failure | None]:
    if language is PYTHON:
        yield from (_compared(partial(_run_python, sources, limits), case) for case in cases)
        return
    try:
        with runnable(isolation_in_use(), language, sources[0], limits) as run:
            yield from (_compared(run, case) for case in cases)
    except DoesNotCompile as error:
        raise _CannotLoad(f"it does not compile: {error}") from None


def _run_python(sources: list[str], limits: Limits, given: str) -> bytes:
    with started(script, limits, {"sources": sources, "input": given}) as process:
        return process.finish()


def _compared(run: Run, case: Case) -> Failure | None:
    try:
        printed = run(case.input).decode(errors="replace")
    except Stopped as stopped:
        return Failure(f"it {stopped}", isinstance(stopped, OutOfTime))
    if _lines(printed) == _lines(case.output):
        return None
    return Failure(f"it printed {reprlib.repr(printed.strip())} in place of {reprlib.repr(case.output.strip())}")


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().lstrip("\r\n").split("\n")]


def _asserted(sources: list[str], suite: Asserts, limits: Limits) -> Iterator[Failure | None]:
    done, asked = 0, False
    while done < len(suite.tests):  # After a crash or a timeout, a fresh pair takes up the next test.
        with (
            started(asserts, limits, vars(suite) | {"first": done}) as tests,
            started(answer, limits, {"sources": sources, "starter": suite.starter}) as code,
        ):
            pair = _Pair(tests, code, asked)
            pair.load()
            while done < len(suite.tests) and pair.is_whole:
                done += 1
                yield pair.next_outcome(f"Test {done}")
            asked = pair.asked
    if not asked:
        raise BrokenTests("The tests never use the answer. They must call it, or define check(candidate).")


class _Pair:
    """Carries the tests' questions to the answer, and its replies back. Only the tests can report an outcome."""

    def __init__(self, tests: Confined, code: Confined, asked: bool) -> None:
        self._tests, self._code = tests, code
        self.asked = asked
        self.is_whole = True

    def load(self) -> None:
        self.next_outcome("The tests")
        try:
            error = self._code.receive()
        except Stopped as stopped:
            raise _CannotLoad(f"it {stopped} before it could be called") from None
        if error != b"null":
            raise _CannotLoad(_text_in(error))
        if failure := self.next_outcome("The tests' set-up"):
            raise _CannotLoad(failure.reason)

    def next_outcome(self, subject: str) -> Failure | None:
        self._tests.next_turn()
        self._code.next_turn()
        try:
            while (line := self._tests.receive()).startswith((b'{"ask"', b'{"result"')):
                self.asked = True
                self._code.send(line)
                self._tests.send(self._code.receive())
        except Stopped as stopped:
            # Once the answer has had a say, it may be the cause, as by returning an endless generator.
            if not self.asked:
                raise BrokenTests(f"{subject} {stopped}.") from None
            self.is_whole = False
            return Failure(f"it {stopped}", isinstance(stopped, OutOfTime))
        report = json.loads(line)
        if "broken" in report:
            raise BrokenTests(f"{subject} cannot run: {report['broken']}.")
        return None if report["failed"] is None else Failure(report["failed"])


def _text_in(line: bytes) -> str:
    try:
        return str(json.loads(line))
    except (ValueError, RecursionError):
        return "it sent something unreadable"
