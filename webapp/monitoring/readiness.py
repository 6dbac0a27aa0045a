"""Whether this web process can do its work now. A stranger may ask, so causes go only to the log."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

import redis
from django.conf import settings
from django.db import connection
from redis.backoff import NoBackoff
from redis.retry import Retry

from webapp.monitoring.background import in_background
from webapp.monitoring.schema import schema

logger = logging.getLogger(__name__)

OK = "ok"
PATIENCE_SECONDS = 3.0
# A call on a connection that was silently dropped may hang long after its server is back.
_GIVEN_UP_SECONDS = 30


def ping_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def ping_redis(url: str) -> None:
    patience = {"socket_connect_timeout": 2 * PATIENCE_SECONDS, "socket_timeout": 2 * PATIENCE_SECONDS}
    with redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **patience) as client:
        client.ping()


def try_writing(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(bytes(4096))


def ping_broker() -> None:
    if settings.ENV.broker_url:
        ping_redis(settings.ENV.broker_url)
    else:
        try_writing(settings.ENV.folder("broker/messages"))


def _compare_migrations() -> str | None:
    found = schema()
    return "from a later version" if found.from_a_later_version else "pending" if found.pending else None


class _Check:
    """Requests that come while it is under way share its answer, so a hung service does not pile up threads."""

    def __init__(self, name: str, fault: Callable[[], str | None], if_it_raises: str) -> None:
        self.name = name
        self._fault = fault
        self._if_it_raises = if_it_raises
        self._lock = threading.Lock()
        self._latest: Future[str] | None = None
        self._began = 0.0

    def begin(self) -> Future[str]:
        with self._lock:
            if self._latest is None or self._latest.done() or time.monotonic() - self._began > _GIVEN_UP_SECONDS:
                self._latest, self._began = in_background(self._state), time.monotonic()
            return self._latest

    def _state(self) -> str:
        try:
            return self._fault() or OK
        except Exception as error:
            logger.warning("The readiness check “%s” failed: %s", self.name, error)
            return self._if_it_raises


_CHECKS = (
    _Check("database", ping_database, "not answering"),
    _Check("migrations", _compare_migrations, "unknown"),
    _Check("broker", ping_broker, "not answering"),
    _Check("home", lambda: try_writing(settings.ENV.home), "not writable"),
)


def readiness() -> dict[str, str]:
    """Each check's state, which is OK or a few fixed words."""
    states = {check.name: check.begin() for check in _CHECKS}
    wait(states.values(), PATIENCE_SECONDS)
    return {name: state.result() if state.done() else "timed out" for name, state in states.items()}
