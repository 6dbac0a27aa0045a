"""Whether the database's tables are those that this version expects. It only reads."""

from dataclasses import dataclass
from functools import cache

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


@dataclass(frozen=True)
class Schema:
    pending: list[str]
    from_a_later_version: list[str]
    is_empty: bool


def schema() -> Schema:
    applied = set(MigrationRecorder(connection).applied_migrations())
    later = {(app, name) for app, name in applied - _shipped() if app == "webapp"}
    return Schema(_names(_shipped() - applied), _names(later), is_empty=not applied)


@cache
def _shipped() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.nodes)


def _names(migrations: frozenset[tuple[str, str]] | set[tuple[str, str]]) -> list[str]:
    return [f"{app}.{name}" for app, name in sorted(migrations)]
