"""The database, the broker and the workers."""

import socket
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db import connection

from jobs.doctor.findings import Finding
from webapp.monitoring.readiness import ping_broker
from webapp.monitoring.schema import schema
from webapp.queries.run_queue import queued_runs
from webapp.queries.workers import worker_uses
from webapp.text import counted

_SEARCH_INDEXES = ["rollout_trigrams", "group_trigrams"]


def has_database() -> bool:
    """Connecting to SQLite would make its file."""
    return connection.vendor != "sqlite" or Path(connection.settings_dict["NAME"]).exists()


def check_database() -> Iterator[Finding]:
    if not has_database() or (found := schema()).is_empty:
        yield Finding("warning", "It is empty. If this is no new installation, check GRADELOOP_HOME and DATABASE_URL.")
        return
    name = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
    if found.from_a_later_version:
        yield Finding(
            "fault", f"A later Gradeloop has migrated it ({found.from_a_later_version[-1]}). Upgrade this one."
        )
    elif found.pending:
        yield Finding("warning", f"The next start applies {counted(len(found.pending), 'migration')}. Back up first.")
    else:
        yield Finding("ok", f"{name}, fully migrated.")
        yield from _check_search_indexes() if connection.vendor == "postgresql" else _check_pages()


def _check_search_indexes() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_indexes WHERE indexname = ANY(%s)", [_SEARCH_INDEXES])
        if cursor.fetchone()[0] < len(_SEARCH_INDEXES):
            yield Finding("warning", "A search reads every rollout. The deployment guide has the pg_trgm indexes.")


def _check_pages() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA quick_check(1)")
        if (verdict := cursor.fetchone()[0]) != "ok":
            yield Finding("fault", f"Its file is damaged ({verdict.splitlines()[-1]}). Restore a backup.")


def check_broker() -> Iterator[Finding]:
    ping_broker()
    yield Finding(
        "ok", "The server that BROKER_URL names answers." if settings.ENV.broker_url else "Files in the home."
    )


def check_workers() -> Iterator[Finding]:
    uses = worker_uses()
    if ready := [use for use in uses if use.state == "ready"]:
        devices = {each.device.name for use in ready for each in use.devices}
        yield Finding("ok", f"{counted(len(ready), 'worker')} ready, with {counted(len(devices), 'device')}.")
    else:
        waiting = counted(queued_runs().count(), "run")
        yield Finding("warning", f"None is ready, with {waiting} queued. Start `gradeloop up` or `gradeloop worker`.")
    for use in uses:
        if use.is_silent:
            yield Finding("warning", f"{use.worker.name} has been silent since {use.worker.heard_at:%F %T} UTC.")


def check_heartbeat() -> Iterator[Finding]:
    host = socket.gethostname()
    if any(use.worker.host == host and not use.is_silent for use in worker_uses()):
        yield Finding("ok", f"A worker on {host} is reporting.")
    else:
        yield Finding("fault", f"No worker on {host} is reporting.")
