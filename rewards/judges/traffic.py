"""Keeps calls to an endpoint within its limits, and notices when it is no use going on."""

import random
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from rewards.judges.spec import Judge
from rewards.judges.types import JudgeFailure

FIRST_BACK_OFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60.0
PATIENCE_SECONDS = 90.0


class Passing(JudgeFailure):
    """A fault that may pass: a timeout, a server error or a rate limit."""


class Unreachable(Passing):
    """No connection could be made, which cannot be the fault of one question."""


class Unavailable(Passing):
    """The server, or a proxy before it, says that it cannot serve just now."""


class Hopeless(JudgeFailure):
    """A fault that every other call would meet too, such as a wrong key."""


class Gate:
    """One for each endpoint, shared by all of this process's terms and threads."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._under_way = 0
        self._queue: deque[object] = deque()
        self._opens_at = 0.0

    @contextmanager
    def entered(self, limit: int, batch: "Batch") -> Iterator[None]:
        """First come, first served, so that a batch which keeps the endpoint full cannot shut another out."""
        with self._changed:
            self._queue.append(place := object())
            try:
                while not batch.given_up and (
                    self._queue[0] is not place or self._under_way >= limit or time.monotonic() < self._opens_at
                ):
                    self._changed.wait(0.05)
            finally:
                self._queue.remove(place)
            self._under_way += 1
            if self._under_way < limit:
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()

    def hold(self, retry_after: str) -> None:
        """A Retry-After header is about the client, so it holds back every call and not only the one refused."""
        with self._changed:
            self._opens_at = max(self._opens_at, time.monotonic() + seconds_to_wait(retry_after))


def seconds_to_wait(retry_after: str) -> float:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            date = parsedate_to_datetime(retry_after)
        except ValueError:
            return 0
        seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(seconds, LONGEST_WAIT_SECONDS) if seconds > 0 else 0


class Batch:
    """How the calls of one batch have fared since the last that the endpoint answered."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._lock = threading.Lock()
        self._faults = 0
        self._answered_at = time.monotonic()
        self._ended = threading.Event()
        self.given_up: JudgeFailure | None = None

    def give_up(self, failure: JudgeFailure) -> None:
        self.given_up = self.given_up or failure
        self._ended.set()

    def asking(self) -> None:
        """Time spent waiting for a rollout to end is not the endpoint's silence."""
        with self._lock:
            if not self._faults:
                self._answered_at = time.monotonic()

    def answered(self) -> None:
        with self._lock:
            self._faults, self._answered_at = 0, time.monotonic()

    def shows_an_outage(self, failure: JudgeFailure) -> bool:
        """Of a question that has had its last try. A server that still answers others is only busy."""
        is_silent = self._faults >= self._judge.max_attempts
        return isinstance(failure, Unreachable) or (isinstance(failure, Unavailable) and is_silent)

    def back_off(self, fault: Passing, attempt: int) -> bool:
        """Waits for the next attempt, or returns False if there is to be none."""
        judge = self._judge
        with self._lock:
            self._faults += 1
            silent = time.monotonic() - self._answered_at > PATIENCE_SECONDS and self._faults >= judge.max_attempts
            # Each question still gets one try, since a server may be failing on only some of them.
            failing = self._faults > judge.concurrency * judge.max_attempts
        last = attempt == judge.max_attempts
        if silent or (last and isinstance(fault, Unreachable)):
            self.give_up(fault)
        if last or failing:
            return False
        # A generator of its own, because the module's is the trainer's.
        jitter = random.Random().uniform(1, 1.25)
        return not self._ended.wait(min(FIRST_BACK_OFF_SECONDS * 2 ** (attempt - 1) * jitter, LONGEST_WAIT_SECONDS))
