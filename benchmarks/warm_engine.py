"""The real engine on a thread of this process, so that a pipeline's many short runs do not each import torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from workers.folder import RunFolder


class _EngineThread:
    """Stands where the supervisor expects a process. It cannot be killed, only waited for."""

    def __init__(self, command: list[str], **_: Any) -> None:
        folder, _flag, attempt = command[-3:]
        run_attempt = import_module("workers.engine.__main__").run_attempt
        self._thread = threading.Thread(target=run_attempt, args=[RunFolder(Path(folder)), int(attempt)])
        self._thread.start()

    def poll(self) -> int | None:
        return None if self._thread.is_alive() else 0

    def beat(self) -> None:
        pass

    def kill(self) -> None:
        self._thread.join()


@contextmanager
def warm_engine() -> Iterator[None]:
    with mock.patch("jobs.supervisor.GuardedProcess", _EngineThread):
        yield
