"""Keeps a few costly things between requests, lends each to one request at a time, and lets go of those left idle."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

IDLE_SECONDS_VARIABLE = "GRADELOOP_INFERENCE_IDLE_SECONDS"

Thing = TypeVar("Thing")

_WAIT_SECONDS = 0.25


@dataclass
class _Place(Generic[Thing]):
    thing: Thing | None = None
    idle_timer: threading.Timer | None = None  # None while it is lent.


class Shelf(Generic[Thing]):
    def __init__(self, capacity: int, idle_seconds: float, after_dropping: Callable[[], None]) -> None:
        self._capacity = capacity
        self._idle_seconds = idle_seconds
        self._after_dropping = after_dropping
        self._changed = threading.Condition()
        self._places: dict[Hashable, _Place[Thing]] = {}  # The one returned longest ago comes first.

    @contextmanager
    def lend(self, key: Hashable, load: Callable[[], Thing], waiting: Callable[[], None]) -> Iterator[Thing]:
        """`waiting` is called while it, or all the room, is taken. It may raise, to give up."""
        while (place := self._take(key)) is None:
            waiting()
        try:
            if place.thing is None:
                place.thing = load()
            yield place.thing
        finally:
            with self._changed:
                del self._places[key]
                if place.thing is not None:
                    self._places[key] = place
                    place.idle_timer = threading.Timer(self._idle_seconds, self._expire, [key])
                    place.idle_timer.daemon = True
                    place.idle_timer.start()
                self._changed.notify_all()

    def _take(self, key: Hashable) -> _Place[Thing] | None:
        with self._changed:
            idle = [other for other, place in self._places.items() if place.idle_timer]
            if key in idle:
                return self._stop_timer(key)
            if key not in self._places:
                if idle and len(self._places) >= self._capacity:
                    self._drop(idle[0])
                if len(self._places) < self._capacity:
                    return self._places.setdefault(key, _Place())
            self._changed.wait(_WAIT_SECONDS)
            return None

    def _expire(self, key: Hashable) -> None:
        with self._changed:
            # It may have been lent, and even returned, while this timer waited for the lock.
            if key in self._places and self._places[key].idle_timer is threading.current_thread():
                self._drop(key)

    def _drop(self, key: Hashable) -> None:
        self._stop_timer(key).thing = None
        del self._places[key]
        self._after_dropping()

    def _stop_timer(self, key: Hashable) -> _Place[Thing]:
        place = self._places[key]
        assert place.idle_timer
        place.idle_timer.cancel()
        place.idle_timer = None
        return place
