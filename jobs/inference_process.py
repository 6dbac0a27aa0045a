"""The worker's inference process: started by the first request, and ended once none has come for a while."""

import atexit
import json
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings

from jobs.guarded import GuardedProcess
from jobs.progress import Progress
from jobs.storing.requests import request_here
from rewards.refusals import Refusal
from workers.inference.shelf import IDLE_SECONDS_VARIABLE
from workers.launching import engine_environment, inference_command

_POLL_SECONDS = 0.05
_ENDED = "The process that runs trials and chats ended unexpectedly. A model may be too large for this worker's memory."


class InferenceProcess:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._running: tuple[GuardedProcess, Path] | None = None
        self._requests = 0
        self._idle_timer: threading.Timer | None = None
        atexit.register(self.stop)

    @property
    def is_running(self) -> bool:
        with self._lock:
            return self._running is not None and self._running[0].poll() is None

    def ask(
        self, request: dict[str, Any], progress: Progress, on_text: Callable[[str], None] = lambda _: None
    ) -> dict[str, Any]:
        """Hanging up, as happens when `progress` or `on_text` raises, withdraws the request."""
        request = request_here(request)
        with self._in_use() as (process, address), socket.socket(socket.AF_UNIX) as connection:
            while connection.connect_ex(str(address)):
                if process.poll() is not None:
                    raise Refusal(_ENDED)
                progress.report("Starting")
                time.sleep(_POLL_SECONDS)
            connection.sendall(json.dumps(request).encode() + b"\n")
            for message in _messages(connection, progress):
                if "result" in message:
                    return message["result"]
                if "refusal" in message:
                    raise Refusal(message["refusal"])
                if "text" in message:
                    on_text(message["text"])
                    progress.check()
                else:
                    progress.report(message["activity"])
        raise Refusal(_ENDED)

    def stop(self) -> None:
        with self._lock:
            if self._running:
                process, address = self._running
                process.kill()
                shutil.rmtree(address.parent, ignore_errors=True)
                self._running = None

    @contextmanager
    def _in_use(self) -> Iterator[tuple[GuardedProcess, Path]]:
        with self._lock:
            if not self.is_running:
                self.stop()
                # Not in the home, whose path may be longer than a socket's is allowed to be.
                address = Path(tempfile.mkdtemp(prefix="gradeloop-"), "socket")
                environment = engine_environment(settings.ENV.inference_gpu)
                environment[IDLE_SECONDS_VARIABLE] = str(settings.ENV.inference_idle_seconds)
                # In a folder with nothing else in it, a hub name cannot be taken for a relative path.
                process = GuardedProcess(inference_command(address), env=environment, cwd=address.parent)
                self._running = process, address
            running = self._running
            assert running is not None
            self._requests += 1
        try:
            yield running
        finally:
            with self._lock:
                self._requests -= 1
                if self._idle_timer:
                    self._idle_timer.cancel()
                self._idle_timer = threading.Timer(settings.ENV.inference_idle_seconds, self.stop_if_idle)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def stop_if_idle(self) -> None:
        with self._lock:
            if not self._requests:
                self.stop()


def _messages(connection: socket.socket, progress: Progress) -> Iterator[dict[str, Any]]:
    connection.settimeout(4 * _POLL_SECONDS)
    unread = b""
    while True:
        try:
            received = connection.recv(1 << 20)
        except TimeoutError:
            progress.check()
            continue
        except ConnectionError:
            return
        if not received:
            return
        *lines, unread = (unread + received).split(b"\n")
        yield from map(json.loads, lines)
