"""The parent's handle on a process that runs under `jobs.guard`."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

_KILL_SECONDS = 30


class GuardedProcess:
    def __init__(self, command: list[str], patience: float | None = None, **options: Any) -> None:
        """With a patience, the process is killed unless `beat` is called that often."""
        guard = [sys.executable, "-P", "-m", "jobs.guard", *(["--patience", str(patience)] if patience else [])]
        # In a session of its own, a Ctrl-C at the terminal reaches only the parent, which then decides.
        self._process = subprocess.Popen(
            [*guard, "--", *command], stdin=subprocess.PIPE, bufsize=0, start_new_session=True, **options
        )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        self.pid = self._process.pid  # The guard's.

    def poll(self) -> int | None:
        return self._process.poll()

    def beat(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._pipe.write(b".")

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        """End the process and all below it, if they have not ended already."""
        if self._pipe.closed:
            return
        self._pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_SECONDS)
        # In case the guard itself was killed before it could clear up.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
