"""Checks that can hang run in a process of their own, which starts on first use and is killed at a time limit."""

import atexit
import contextlib
import dataclasses
import json
import math
import resource
import selectors
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from rewards.credentials import environment_without_secrets
from rewards.refusals import Refusal
from rewards.types import Score

Reference = TypeVar("Reference")

_START_SECONDS = 120.0
# Reading the reference is the dataset's cost, not the reply's, so it has a limit of its own.
_REFERENCE_SECONDS = 20.0
_MEMORY_BYTES = 2 * 1024**3
_ORPHAN_MARGIN_SECONDS = 5


class CheckerProcess:
    """The parent's side. Running `module` must call `serve`; `subject` is what messages call the reference."""

    def __init__(self, module: str, subject: str) -> None:
        self._module = module
        self._subject = subject
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.close)

    def check(self, reply: str, reference: str, timeout_seconds: float) -> Score:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            answer = self._ask({"reference": reference}, _REFERENCE_SECONDS)
            if answer is None:
                return Score.unscored(f"The {self._subject} could not be read within its limits of time and memory.")
            if fault := json.loads(answer):
                return Score.unscored(fault)
            answer = self._ask({"reply": reply}, timeout_seconds)
            if answer is None:
                return Score(0.0, f"The answer could not be checked within {timeout_seconds:g} s.")
            return Score(**json.loads(answer) | {"verdicts": ()})

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _start(self) -> None:
        self.close()
        command = [sys.executable, "-P", "-m", self._module]
        env = environment_without_secrets()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        if self._read_line(_START_SECONDS) is None:
            raise RuntimeError(f"The checker {self._module} did not start.")

    def _ask(self, request: dict[str, str], seconds: float) -> bytes | None:
        assert self._process is not None
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps({**request, "seconds": seconds}).encode() + b"\n")
        self._process.stdin.flush()
        return self._read_line(seconds)

    def _read_line(self, seconds: float) -> bytes | None:
        """The checker's next line; None, and no checker left, if it is late or has died."""
        assert self._process is not None
        assert self._process.stdout is not None
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            line = self._process.stdout.readline() if selector.select(seconds) else b""
        if not line:
            self.close()
        return line or None


def serve(read_reference: Callable[[str], Reference], judge_reply: Callable[[str, Reference], Score]) -> None:
    """The checker's side: reads a reference, then a reply, a JSON line each, and answers each with a line."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(ValueError, OSError):  # macOS does not take this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    answers, sys.stdout = sys.stdout, sys.stderr
    print("null", file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        # The alarm's default action ends this process even mid-computation, should the parent have died.
        signal.alarm(math.ceil(request["seconds"]) + _ORPHAN_MARGIN_SECONDS)
        answer: object = None
        if "reference" in request:
            try:
                reference = read_reference(request["reference"])
            except Refusal as refusal:
                answer = refusal.message
        else:
            answer = dataclasses.asdict(judge_reply(request["reply"], reference))
        signal.alarm(0)
        print(json.dumps(answer), file=answers, flush=True)
