"""The database as plain tables, as its applied migrations define them, whichever release applied them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import CharField, Model
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan

Migration = tuple[str, str]

# Migrating fills these by itself, and nothing of ours refers to their rows.
_DERIVED_APPS = {"auth", "contenttypes"}


def applied_migrations() -> list[Migration]:
    return sorted(MigrationRecorder(connection).applied_migrations())


@cache
def shipped_migrations() -> frozenset[Migration]:
    return frozenset(MigrationLoader(None).graph.nodes)


def unknown_among(migrations: Collection[Migration]) -> list[Migration]:
    return sorted(set(migrations) - shipped_migrations())


def is_up_to_date(migrations: Collection[Migration]) -> bool:
    return shipped_migrations() == set(migrations)


def tables_after(migrations: Collection[Migration], *, derived_too: bool = False) -> dict[str, type[Model]]:
    if not migrations:
        return {}
    state = MigrationLoader(None).graph.make_state(list(migrations))
    return {
        model._meta.db_table: model
        for model in state.apps.get_models(include_auto_created=True)
        if not model._meta.proxy and (derived_too or model._meta.app_label not in _DERIVED_APPS)
    }


def columns_of(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


def outgrown_columns(model: type[Model]) -> list[str]:
    """Those with text beyond their stated length, which SQLite allows."""
    limited = [field for field in model._meta.concrete_fields if isinstance(field, CharField) and field.max_length]
    return [
        field.attname
        for field in limited
        if model._base_manager.filter(GreaterThan(Length(field.name), field.max_length)).exists()
    ]


def rows_of(model: type[Model]) -> Iterator[tuple[Any, ...]]:
    return model._base_manager.order_by("pk").values_list(*columns_of(model)).iterator()


@contextmanager
def frozen_database() -> Iterator[None]:
    """Every read meanwhile sees the same moment, and no writer waits. `atomic` would take SQLite's write lock."""
    connection.ensure_connection()
    begin = "BEGIN DEFERRED" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    connection.cursor().execute(begin)
    try:
        yield
    finally:
        connection.cursor().execute("ROLLBACK")
