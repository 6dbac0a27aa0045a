"""A worker that freezes inside a transaction would keep its locks, and no other could take over its run."""

from typing import Any

from django.conf import settings
from django.db import connections
from django.db.backends.signals import connection_created

# A short lease must not cut off a worker that is only slow.
_LEAST_SECONDS = 30


def end_idle_transactions() -> None:
    """Has PostgreSQL drop any of this process's connections that goes quiet in one. SQLite has no such setting."""
    connection_created.connect(_set_limit)
    connections.close_all()


def _set_limit(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql":
        seconds = max(_LEAST_SECONDS, 2 * settings.ENV.lease_seconds)
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [f"{seconds:.0f}s"])
