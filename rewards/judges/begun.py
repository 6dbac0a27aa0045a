"""Calls to endpoints that were begun before anyone asked for their answers."""

import heapq
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future

from rewards.judges.types import JudgeFailure, Reply

Outcome = Reply | JudgeFailure


class Lane:
    """Keeps a number of calls going, the earliest step's first. Its threads end as soon as there is nothing to do."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._lock = threading.Lock()
        self._waiting: list[tuple[int, int, Callable[[], Outcome], Future[Outcome]]] = []
        self._arrivals = itertools.count()
        self._threads = 0

    def submit(self, step: int, call: Callable[[], Outcome]) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        with self._lock:
            heapq.heappush(self._waiting, (step, next(self._arrivals), call, outcome))
            if self._threads < self._width:
                threading.Thread(target=self._work, name="judge-early").start()
                self._threads += 1
        return outcome

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._threads -= 1
                    return
                _, _, call, outcome = heapq.heappop(self._waiting)
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(call())
                except BaseException as error:  # Raised again for whoever claims the call.
                    outcome.set_exception(error)


class Begun:
    """Each call waits here, under its question's key, until it is claimed. Only the thread that scores uses this."""

    def __init__(self) -> None:
        self._lanes: dict[tuple[str, int], Lane] = {}
        self._calls: dict[bytes, list[Future[Outcome]]] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._calls

    def lane(self, url: str, width: int) -> Lane:
        return self._lanes.setdefault((url, width), Lane(width))

    def add(self, key: bytes, call: Future[Outcome]) -> None:
        self._calls.setdefault(key, []).append(call)

    def claim(self, key: bytes) -> Future[Outcome]:
        call = self._calls[key][0]
        self.discard(key, call)
        return call

    def discard(self, key: bytes, call: Future[Outcome]) -> None:
        if others := [other for other in self._calls.pop(key, ()) if other is not call]:
            self._calls[key] = others
