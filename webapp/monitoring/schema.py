"""Whether the database's tables are those that this version expects. It only reads."""

from collections.abc import Iterable
from dataclasses import dataclass

from webapp.queries.tables import Migration, applied_migrations, shipped_migrations, unknown_among


@dataclass(frozen=True)
class Schema:
    pending: list[str]
    from_a_later_version: list[str]
    is_empty: bool


def schema() -> Schema:
    applied = applied_migrations()
    later = [(app, name) for app, name in unknown_among(applied) if app == "webapp"]
    return Schema(_names(shipped_migrations().difference(applied)), _names(later), is_empty=not applied)


def _names(migrations: Iterable[Migration]) -> list[str]:
    return [f"{app}.{name}" for app, name in sorted(migrations)]
