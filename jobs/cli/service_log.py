"""In the JSON log format, makes every line that a long-running command or its children print a JSON object."""

import functools
import logging
import logging.config
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rewards.refusals import Refusal
from webapp.monitoring.logs import LogStream, logging_configuration

logger = logging.getLogger("gradeloop")

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
# A child that outlives this process would keep the pipe open for ever.
_DRAIN_SECONDS = 2


def logs_json() -> bool:
    """Read apart from the other settings, so that a complaint about one of them is JSON too."""
    return os.environ.get("GRADELOOP_LOG_FORMAT") == "json"


def log_stream() -> TextIO:
    """For a child that writes the log's format itself."""
    return LogStream.original or sys.stderr


def with_service_log(run: Callable[[Namespace], int]) -> Callable[[Namespace], int]:
    @functools.wraps(run)
    def run_logged(arguments: Namespace) -> int:
        if not logs_json():
            return run(arguments)
        with _output_as_log_lines():
            logging.captureWarnings(True)
            threading.excepthook = _log_dead_thread
            try:
                return run(arguments)
            except Refusal as refusal:
                logger.error("%s", refusal.message)
            except Exception:
                logger.exception("Gradeloop met an unexpected error, and this process ends.")
            return 1

    return run_logged


@contextmanager
def _output_as_log_lines() -> Iterator[None]:
    """Celery, native libraries and the inference process all write straight to these descriptors."""
    LogStream.original = original = os.fdopen(os.dup(_STANDARD_ERROR), "w")
    logging.config.dictConfig(logging_configuration("json"))
    reading, writing = os.pipe()
    _point_output_at(writing)
    os.close(writing)
    relay = threading.Thread(target=_relay, args=[reading], name="output", daemon=True)
    relay.start()
    try:
        yield
    finally:
        _point_output_at(original.fileno())
        relay.join(_DRAIN_SECONDS)


def _point_output_at(descriptor: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os.dup2(descriptor, _STANDARD_OUTPUT)
    os.dup2(descriptor, _STANDARD_ERROR)


def _relay(descriptor: int) -> None:
    output = logger.getChild("output")
    with os.fdopen(descriptor, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.strip():
                output.info("%s", line.rstrip())


def _log_dead_thread(death: threading.ExceptHookArgs) -> None:
    if death.exc_type is not SystemExit:
        logger.error("The thread %s failed.", death.thread.name if death.thread else "", exc_info=death.exc_value)
