"""The most memory that the processes started within a block held at once."""

import contextlib
import threading

import psutil

_EVERY_SECONDS = 0.25


class PeakMemory:
    """The sum of their resident sizes, so a page that two of them share counts twice."""

    def __init__(self) -> None:
        self.bytes = 0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(_EVERY_SECONDS):
            with contextlib.suppress(psutil.NoSuchProcess):
                held = sum(process.memory_info().rss for process in psutil.Process().children(recursive=True))
                self.bytes = max(self.bytes, held)
