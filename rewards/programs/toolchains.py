"""Runs a program in a language other than Python, once its tools have been shown to work in the sandbox."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rewards.programs.compiling import DoesNotCompile, compiled
from rewards.programs.languages import Language
from rewards.refusals import Refusal
from rewards.sandbox.isolation import MEGABYTE, Isolation, Limits, Program
from rewards.sandbox.process import Confined, SandboxFailure, Stopped
from rewards.sandbox.self_test import isolation_in_use

Run = Callable[[str], bytes]  # From an input to what is printed. Raises `Stopped` unless it ends with status 0.

# The least memory that a term allows, so that what starts here starts under any limit.
_TRIAL_LIMITS = Limits(seconds=20, memory_bytes=256 * MEGABYTE)
_lock = threading.Lock()
_working: set[tuple[str, str]] = set()


def require_toolchain(language: Language) -> None:
    """A broken tool would fail every reply. A refusal is not remembered, so mending its cause needs no restart."""
    if not language.tool:
        return
    with _lock:
        if (key := (language.title, _tool(language))) in _working:
            return
        try:
            with runnable(isolation_in_use(), language, language.trial, _TRIAL_LIMITS) as run:
                if run("").strip() != b"1":
                    raise Stopped("printed something else")
        except (DoesNotCompile, SandboxFailure, Stopped) as error:
            cause = f"it {error}" if isinstance(error, Stopped) else str(error).rstrip(".")
            raise Refusal(
                f"{language.title} cannot be run: a trial program failed under {key[1]} in the sandbox: {cause}."
            ) from None
        _working.add(key)


@contextmanager
def runnable(isolation: Isolation, language: Language, source: str, limits: Limits) -> Iterator[Run]:
    """The program is kept in a folder that it cannot change, so no test leaves anything for the next."""
    tool, content = _tool(language), source.encode(errors="replace")
    with tempfile.TemporaryDirectory(prefix="gradeloop-program-") as name:
        folder = Path(name).resolve()
        if language.compiled:
            file = folder / "main"
            file.write_bytes(compiled(isolation, language, tool, content))
            file.chmod(0o500)
            command: tuple[str, ...] = (str(file),)
        else:
            file = folder / language.file_for(source)
            file.write_bytes(content)
            options = (option.format(mb=limits.memory_bytes // MEGABYTE) for option in language.options)
            command = (os.path.realpath(tool), *options, str(file))
        given = folder / "input"
        program = Program(command, (command[0], str(folder), *language.readable), language.environment, str(given))
        with_reserve = replace(limits, memory_bytes=limits.memory_bytes + language.reserved_mb * MEGABYTE)

        def run(text: str) -> bytes:
            given.write_bytes(text.encode(errors="replace"))
            with Confined(isolation, program, with_reserve) as process:
                try:
                    return process.finish()
                except Stopped as stopped:
                    raise type(stopped)(_with_cause(str(stopped), process.errors)) from None

        yield run


def _with_cause(ending: str, errors: str) -> str:
    """Node's last line is only its version."""
    named = (line for line in errors.splitlines() if line.partition(":")[0].partition(" [")[0].endswith("Error"))
    cause = next(named, "")
    return f"{ending.partition(': ')[0]}: {cause}" if cause else ending


def _tool(language: Language) -> str:
    if tool := shutil.which(language.tool):
        return tool
    raise Refusal(
        f"{language.title} cannot be run: `{language.tool}` is not on the PATH. Install it where the worker runs; "
        f"Debian's package is {language.package}."
    )
