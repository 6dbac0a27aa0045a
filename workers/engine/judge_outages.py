"""A step is not spent on a judge that is down. It is done again, with the same samples, when the judge is back."""

import time
from collections.abc import Callable

from workers.failure import RunFailure

PATIENCE_SECONDS = 15 * 60
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS, _HEED_SECONDS = 1.0, 30.0, 0.2


class JudgeDown(Exception):
    """Raised only while the weights are those of the last whole step."""


class Outage:
    def __init__(self) -> None:
        self._began: float | None = None

    def wait(self, down: JudgeDown, heed_commands: Callable[[], None]) -> RunFailure | None:
        """Until the next try is due. Returns the failure instead once the judge has been down for too long."""
        self._began = self._began or time.monotonic()
        lasted = time.monotonic() - self._began
        if lasted >= PATIENCE_SECONDS:
            reason = f"{str(down).rstrip('.')}. It was down for {PATIENCE_SECONDS / 60:g} minutes."
            return RunFailure(reason, "Resume once it is back. No step has been lost.")
        until = time.monotonic() + min(max(lasted / 2, _FIRST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
        while time.monotonic() < until:
            heed_commands()
            time.sleep(_HEED_SECONDS)
        return None
