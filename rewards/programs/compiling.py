"""Compiles in the sandbox, where no process can start another.

The compiler's driver is asked once what it would run, and never sees a reply. Each of those commands (the compiler
proper, the assembler and the linker) then runs in a sandbox of its own.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from rewards.programs.languages import Language
from rewards.sandbox.isolation import MEGABYTE, Isolation, Limits, Program
from rewards.sandbox.process import Confined, SandboxFailure, Stopped

_LIMITS = Limits(seconds=30, memory_bytes=2048 * MEGABYTE)
_COMPLAINT = re.compile(r"(?im)^.*\berror: .*|(undefined reference|multiple definition) .*")


class DoesNotCompile(Exception):
    pass


@dataclass(frozen=True)
class _Step:
    program: Program
    reads: str
    writes: str


def compiled(isolation: Isolation, language: Language, driver: str, source: bytes) -> bytes:
    """The executable."""
    content = source
    for step in _steps(driver, language.file, language.options):
        with Confined(isolation, replace(step.program, files={step.reads: content}), _LIMITS) as process:
            try:
                process.finish()
            except Stopped as stopped:
                complaint = _COMPLAINT.search(process.errors)
                raise DoesNotCompile(complaint[0] if complaint else f"the compiler {stopped}") from None
            content = process.file(step.writes)
    return content


@cache
def _steps(driver: str, file: str, options: tuple[str, ...]) -> list[_Step]:
    headers = re.findall(r"(?m)^ (/\S+)$", _asked(driver, file, "-E", "-v", file))
    steps = []
    for stage, reads, writes in (
        ("-S", file, "main.s"),
        ("-c", "main.s", "main.o"),
        ("-fno-use-linker-plugin", "main.o", "main"),
    ):
        planned = _asked(driver, reads, "-###", stage, reads, "-o", writes, *options)
        commands = [shlex.split(line) for line in planned.splitlines() if re.match(r" [^ (]", line)]
        if len(commands) != 1:
            raise SandboxFailure(f"{driver} would take {len(commands)} commands to make {writes}, and not one.")
        name, *arguments = commands[0]
        if Path(name).name == "collect2":  # It only starts the linker.
            name = _asked(driver, reads, "-print-prog-name=ld").strip()
        if not (tool := shutil.which(name)):
            raise SandboxFailure(f"{driver} needs `{name}`, which is not on the PATH.")
        tool = os.path.realpath(tool)
        libraries = [os.path.realpath(path) for word in arguments if (path := word.removeprefix("-L")).startswith("/")]
        steps.append(_Step(Program((tool, *arguments), (tool, *headers, *libraries)), reads, writes))
    return steps


def _asked(driver: str, file: str, *arguments: str) -> str:
    """What the driver says, given an empty file. No variable may add a folder to those that it searches."""
    with tempfile.TemporaryDirectory(prefix="gradeloop-compiler-") as folder:
        Path(folder, file).touch()
        try:
            return subprocess.run(
                [driver, *arguments],
                cwd=folder,
                env={"PATH": os.environ.get("PATH", os.defpath)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=True,
                timeout=_LIMITS.seconds,
            ).stdout.decode(errors="replace")
        except (OSError, subprocess.SubprocessError) as error:
            raise SandboxFailure(f"{driver} does not work: {error}") from None
