"""Spaces out work that takes longer as a run grows, so that its share of the time stays the same."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

AUDIT_SHARE_OF_TIME = 0.003  # For the checks that follow a run's steps.


class Pace:
    def __init__(self, share: float) -> None:
        self._share = share
        self._last_took = 0.0
        self._due_at = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The rest follows the quicker of the last two turns, as one may have had a backlog to clear."""
        began = time.monotonic()
        try:
            yield
        finally:
            took = time.monotonic() - began
            self._due_at = began + min(took, self._last_took) / self._share
            self._last_took = took
