"""How Gradeloop's processes log. The settings import this, so it cannot import models."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, TextIO

from pythonjsonlogger.json import JsonFormatter

from rewards.log_lines import IndentedLines
from rewards.redaction import redact
from webapp.monitoring.request_facts import facts_of, harmless_path

# Each request, attempt and errand. It is on only in the JSON format, where a machine does the reading.
activity = logging.getLogger("gradeloop.activity")

_OVER_A_LIMIT = ("RequestDataTooBig", "TooManyFieldsSent", "TooManyFilesSent")
_context: ContextVar[Mapping[str, Any]] = ContextVar("log_context", default=MappingProxyType({}))


def logging_configuration(log_format: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"()": PlainLines}, "json": {"()": JsonLines}},
        "filters": {"paths": {"()": HarmlessPaths}},
        "handlers": {"stderr": {"()": LogStream, "formatter": log_format, "filters": ["paths"]}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "gradeloop": {"level": "INFO" if log_format == "json" else "WARNING"},
            "jobs": {"level": "INFO"},
            "django": {"handlers": [], "level": "ERROR"},
            # Django logs a traceback for each of these, which are only refusals.
            **{f"django.security.{name}": {"level": "CRITICAL"} for name in _OVER_A_LIMIT},
            "httpx": {"level": "WARNING"},  # Below that it logs each address, and the webhook's is a credential.
        },
    }


@contextmanager
def log_context(**facts: Any) -> Iterator[None]:
    """Adds these to each JSON line that this thread logs meanwhile. A `request` stands for what is known of it."""
    previous = _context.set({**_context.get(), **facts})
    try:
        yield
    finally:
        _context.reset(previous)


class LogStream(logging.StreamHandler[TextIO]):
    # Where standard error went, in a process that has since turned standard error itself into log lines.
    original: TextIO | None = None

    def __init__(self) -> None:
        super().__init__(self.original or sys.stderr)


class HarmlessPaths(logging.Filter):
    """Django names the path of a request that failed, and that of a sign-in link or an invitation is a credential."""

    def filter(self, record: logging.LogRecord) -> bool:
        request = getattr(record, "request", None)
        if request is not None and hasattr(request, "path") and isinstance(record.args, tuple):
            named = (request.path, request.path.encode("unicode_escape").decode())
            record.args = tuple(harmless_path(request) if word in named else word for word in record.args)
        return True


class PlainLines(IndentedLines):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")

    def whole_text(self, record: logging.LogRecord) -> str:
        return redact(super().whole_text(record))


class JsonLines(JsonFormatter):
    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]) -> None:
        """A record's extras are left out: Django's hold a request's whole address, and Celery's a task's arguments."""
        log_data.update(
            time=datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            level=record.levelname,
            logger=record.name,
            message=redact(record.getMessage()),
        )
        if exception := message_dict.get("exc_info"):
            log_data["exception"] = redact(str(exception))
        facts = dict(_context.get())
        request = facts.pop("request", None) or getattr(record, "request", None)
        known = facts_of(request) | facts
        log_data.update({name: value for name, value in known.items() if value is not None})
