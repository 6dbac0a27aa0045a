"""A vLLM server's process: it is waited for, watched, explained when it fails, and never outlives the engine."""

import atexit
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress

from workers.failure import RunFailure

_POLL_SECONDS = 0.25
_SECONDS_TO_EXIT = 30  # A server whose engine has died refuses requests for a moment before it exits.
_ERROR = re.compile(r"\b\w*(?:Error|Exception): .+|\berror: .+")
# What one of vLLM's processes says when it finds that another has failed.
_ECHOES = ("root cause", "EngineDeadError", "initialization failed")


class ServerProcess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "workers.engine.tether", *command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self._last_lines: deque[str] = deque(maxlen=500)
        self._copying = threading.Thread(target=self._copy_log, daemon=True)
        self._copying.start()
        atexit.register(self.close)

    def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if self._process.poll() is not None:
                raise self._failure("did not start")
            if time.monotonic() > deadline:
                self.close()
                raise RunFailure(
                    f"The vLLM server was still not ready after {seconds / 60:.0f} minutes.",
                    "The log has its output. Resume to try again.",
                )
            time.sleep(_POLL_SECONDS)

    def while_alive(self, work: Callable[[], object]) -> None:
        """Does `work` on another thread, since NCCL would wait for ever for a server that has died."""
        done: Future[object] = Future()

        def attempt() -> None:
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        while wait([done], _POLL_SECONDS).not_done:
            if self._process.poll() is not None:
                raise self._failure("stopped")
        if error := done.exception():
            raise self.death() or error

    def death(self) -> RunFailure | None:
        """After a request has failed: why the server has gone, or None if it is still there."""
        try:
            self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            return None
        return self._failure("stopped")

    def close(self) -> None:
        """It holds nothing worth saving, so it is given no time to."""
        atexit.unregister(self.close)
        if self._process.stdin and not self._process.stdin.closed:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.stdin.close()
            self._process.wait()
            self._copying.join(_SECONDS_TO_EXIT)

    def _copy_log(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._last_lines.append(line)
                with suppress(OSError):  # A full disk must not leave the server blocked on its pipe.
                    sys.stderr.write(line)

    def _failure(self, what: str) -> RunFailure:
        self.close()
        found = (match[0].strip() for line in list(self._last_lines) if (match := _ERROR.search(line)))
        errors = [error for error in found if not any(echo in error for echo in _ECHOES)]
        status = self._process.returncode
        if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
            cause = "It was killed, perhaps because the machine ran out of memory."
        else:
            cause = f"It said: {errors[-1][:300]}" if errors else f"It exited with status {status}."
        advice = "The log has its output. Resume to try again from the last checkpoint."
        if errors and "memory" in errors[-1].lower():
            advice = "Clone the run with more “Devices for a vLLM server”, fewer “Max new tokens”, or a smaller model."
        return RunFailure(f"The vLLM server {what}. {cause}", advice)
