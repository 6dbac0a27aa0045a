"""Real Gradeloop processes, with a way to find all that they start."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import psutil

Value = TypeVar("Value")

GRADELOOP = str(Path(sys.executable).with_name("gradeloop"))
_TAG = "STARTED_BY_TEST"


def wait_for(condition: Callable[[], Value | None], seconds: float = 120, every: float = 0.05) -> Value:
    """The condition's first true value. The limit only stops something broken from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s"
        time.sleep(every)
    return value


class Started:
    """A command in its own process group. A tag in the environment finds all that it starts, wherever they go."""

    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str], output: Path, **options: Any) -> None:
        self._tag = uuid.uuid4().hex
        self._output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(
                command,
                env={**env, _TAG: self._tag},
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )

    @property
    def output(self) -> str:
        return self._output.read_text()

    def printed(self, pattern: str) -> str:
        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, self.output
            return found

        return wait_for(search).group(1)

    @property
    def site(self) -> str:
        return self.printed(r"running at (http\S+)")

    def processes(self) -> list[psutil.Process]:
        everything = psutil.process_iter(["environ", "cmdline"])
        return [process for process in everything if (process.info["environ"] or {}).get(_TAG) == self._tag]

    def find(self, *words: str) -> psutil.Process | None:
        """The process that runs these words itself, rather than guarding one that does."""
        for process in self.processes():
            command = process.info["cmdline"] or []
            if set(words) <= set(command) and "jobs.guard" not in command:
                return process
        return None

    def press_ctrl_c(self) -> int:
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(120)

    def close(self) -> None:
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
