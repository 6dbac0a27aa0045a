"""What an exit status says about how an engine ended."""

import contextlib
import re
import signal
import time
from pathlib import Path

from jobs.guard import SIGNALLED

# torchrun gives the other ranks 30 seconds to end.
_SECONDS_TO_DIE = 60


def describe_exit(status: int) -> str:
    with contextlib.suppress(ValueError):
        if status > SIGNALLED or status < 0:
            return f"was ended by {signal.Signals(status - SIGNALLED if status > 0 else -status).name}"
    return f"exited unexpectedly, with status {status}"


class MemoryKills:
    """Made before an engine starts. One that Linux kills for lack of memory cannot say so itself."""

    def __init__(self) -> None:
        self._before = self._lately = _oom_kills()
        self._counted_at = time.monotonic()

    def forget_old(self) -> None:
        """Call it while the engine runs. The count is the whole host's, and an old kill was of something else."""
        if time.monotonic() - self._counted_at >= _SECONDS_TO_DIE:
            self._before, self._lately, self._counted_at = self._lately, _oom_kills(), time.monotonic()

    def explain(self, status: int, *, under_torchrun: bool) -> bool:
        # torchrun outlives a killed rank, and exits with a status of its own.
        was_killed = status == SIGNALLED + signal.SIGKILL or (under_torchrun and status != 0)
        return was_killed and _oom_kills() > self._before


def _oom_kills() -> int:
    with contextlib.suppress(OSError):
        if count := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(count.group(1))
    return 0
