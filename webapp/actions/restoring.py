"""Fills an unused database with a backup's rows, exactly as they were."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Field, JSONField, Model
from django.db.models.functions import Now

from rewards.refusals import Refusal
from webapp.queries.tables import Migration, applied_migrations, tables_after, unknown_among
from webapp.text import storable

_ROWS_AT_ONCE = 1000
# Starting once leaves rows in these, and an admin who has no password yet. None of it is anyone's work.
_FILLED_BY_STARTING = {
    "django_session",
    *(f"webapp_{name}" for name in ("user", "signinlink", "passwordtry", "worker", "change")),
}


def refuse_used_database() -> None:
    applied = applied_migrations()
    if unknown := unknown_among(applied):
        raise Refusal(f"The database is in use by another program or a later Gradeloop ({'.'.join(unknown[0])}).")
    tables = tables_after(applied)
    users = tables.get("webapp_user")
    has_people = users is not None and users._base_manager.exclude(last_login=None).exists()
    if has_people or any(tables[name]._base_manager.exists() for name in tables.keys() - _FILLED_BY_STARTING):
        raise Refusal(
            "This installation's database is already in use, and a restore overwrites nothing. "
            "Set DATABASE_URL to an empty database or, with the embedded one, GRADELOOP_HOME to a new folder."
        )
    workers = tables.get("webapp_worker")
    if workers and workers._base_manager.filter(silent_from__gt=Now()).exists():
        raise Refusal("A worker is running on this database. Stop Gradeloop, then restore.")


def rebuild_schema(migrations: Collection[Migration]) -> dict[str, type[Model]]:
    """Makes the tables as those migrations left them. The database must be unused."""
    _drop_tables([*tables_after(applied_migrations(), derived_too=True), MigrationRecorder.Migration._meta.db_table])
    executor = MigrationExecutor(connection)
    children = executor.loader.graph.node_map
    latest = [each for each in migrations if not any(child.key in migrations for child in children[each].children)]
    executor.migrate(latest)
    return tables_after(migrations)


def load_table(model: type[Model], columns: list[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inside one transaction for all tables, at whose end the references between them are checked."""
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields, quote = [by_name[column] for column in columns], connection.ops.quote_name
    table, names = quote(model._meta.db_table), ", ".join(quote(str(field.column)) for field in fields)
    remaining = iter(rows)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table}")  # What a migration put there.
        # Plain SQL, since the ORM would stamp each row with today's date.
        while batch := [list(map(_prepared, fields, row)) for row in islice(remaining, _ROWS_AT_ONCE)]:
            cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})", batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)


def make_room(model: type[Model], column: str) -> None:
    """SQLite lets text outgrow its column. PostgreSQL's is widened, so that nothing is cut."""
    quote = connection.ops.quote_name
    if connection.vendor == "postgresql":
        connection.cursor().execute(f"ALTER TABLE {quote(model._meta.db_table)} ALTER {quote(column)} TYPE varchar")


def _prepared(field: "Field[Any, Any]", value: Any) -> Any:
    if value is None and not field.null and isinstance(field, JSONField):
        return connection.ops.adapt_json_value(None, None)
    return field.get_db_prep_save(field.to_python(storable(value)), connection)


def _drop_tables(names: Iterable[str]) -> None:
    present = set(names) & set(connection.introspection.table_names())
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
        for name in present:
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(name)}{cascade}")
