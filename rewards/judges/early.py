"""Puts questions to endpoints ahead of scoring. `ask` then finds the calls under way, and makes none again.

Only the calls leave the caller's thread. Terms still score whole batches, in order, so their results cannot differ.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from rewards.judges import cache
from rewards.judges.asking import KEEP_EVERY, key_of
from rewards.judges.begun import Outcome
from rewards.judges.endpoint import Endpoint
from rewards.judges.ledger import Ledger
from rewards.judges.spec import Judge
from rewards.judges.types import Question, Reply


class EarlyCalls:
    """Serves one batch, and must be closed."""

    def __init__(self, ledger: Ledger, step: int) -> None:
        self._ledger = ledger
        self._step = step
        self._endpoints: dict[Judge, Endpoint] = {}
        self._calls: dict[bytes, Future[Outcome]] = {}
        self._lock = threading.Lock()
        self._fresh: dict[bytes, Reply] = {}

    def begin(self, judge: Judge, questions: Sequence[Question[Any]]) -> None:
        if judge not in self._endpoints:
            self._endpoints[judge] = Endpoint(judge, self._ledger)
        endpoint, begun = self._endpoints[judge], self._ledger.begun
        keyed = {key_of(endpoint.identity(question)): question for question in questions}
        # What another batch has begun will be in the cache by the time that this one is scored.
        new = [key for key in keyed if key not in self._calls and not (judge.cache and key in begun)]
        known = cache.known(new) if judge.cache and new else ()
        lane = begun.lane(endpoint.url, judge.concurrency)
        for key in new:
            if key not in known:
                self._calls[key] = lane.submit(self._step, partial(self._call, judge, key, keyed[key]))
                begun.add(key, self._calls[key])

    def close(self) -> None:
        """Calls still queued are not made. Those under way are paid for, so they are awaited, counted and cached."""
        calls, self._calls = self._calls, {}
        under_way = [call for call in calls.values() if not call.cancel()]
        for endpoint in self._endpoints.values():
            endpoint.interrupt()
        for key, call in calls.items():
            self._ledger.begun.discard(key, call)
        wait(under_way)
        self._keep_fresh(at_least=1)
        if under_way:
            self._ledger.save()

    def _call(self, judge: Judge, key: bytes, question: Question[Any]) -> Outcome:
        outcome = self._endpoints[judge].outcome(question)
        if judge.cache and isinstance(outcome, Reply):
            with self._lock:
                self._fresh[key] = outcome
            self._keep_fresh(at_least=KEEP_EVERY)
        return outcome

    def _keep_fresh(self, at_least: int) -> None:
        with self._lock:
            if len(self._fresh) < at_least:
                return
            fresh, self._fresh = self._fresh, {}
        cache.keep(fresh)
