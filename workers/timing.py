"""Where a step's time goes. Each part is a metric of the step, and whatever they leave over is shown as other work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SAMPLING, SCORING, UPDATING, RECORDING = "seconds_sampling", "seconds_scoring", "seconds_updating", "seconds_recording"

# Scoring is the time that the device waited for rewards, so it leaves out what was scored during other work.
PARTS = {SAMPLING: "Sampling", SCORING: "Waiting for scores", UPDATING: "Updating", RECORDING: "Recording"}


class StepClock:
    """Each step's time runs from the end of the one before, so that together they make up all the time spent training.

    A step cannot report how long its own recording and checkpoint take, so those count towards the next.
    """

    def __init__(self) -> None:
        self._since: float | None = None
        self._update_began = 0.0
        self._recording = 0.0

    def begin_step(self) -> None:
        if self._since is None:
            self._since = time.perf_counter()

    def begin_update(self) -> None:
        self._update_began = time.perf_counter()

    def end_step(self) -> tuple[float, dict[str, float]]:
        """Its seconds, and those of the parts that are timed here."""
        assert self._since is not None
        now = time.perf_counter()
        seconds, self._since = now - self._since, now
        return seconds, {UPDATING: now - self._update_began, RECORDING: self._recording}

    @contextmanager
    def recording(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._recording = time.perf_counter() - started

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For an evaluation, which reports its own time."""
        started = time.perf_counter()
        yield
        if self._since is not None:
            self._since += time.perf_counter() - started
