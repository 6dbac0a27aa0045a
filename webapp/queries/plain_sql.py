"""For the queries between one item and the next, which the ORM takes several times longer to build than to run.

Their SQL has to suit both SQLite and PostgreSQL.
"""

from collections.abc import Iterable
from typing import Any

from django.db import connection


def rows(sql: str, **values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values or None)
        return list(cursor.fetchall())


def column(sql: str, **values: Any) -> list[Any]:
    return [value for (value,) in rows(sql, **values)]


def id_list(ids: Iterable[int]) -> str:
    """To follow IN. An empty list is not SQL, and no row has the id 0."""
    return f"({', '.join(f'{each:d}' for each in ids) or 0})"
