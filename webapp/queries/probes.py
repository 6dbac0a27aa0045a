"""For a worker's idle turns, which take time from training."""

from typing import Any

from django.db import connection
from django.db.models import QuerySet


class Probe:
    """Asks several querysets for a row in one statement. It is built once, since that costs more than running it."""

    def __init__(self, *querysets: QuerySet[Any]) -> None:
        """Their values are fixed here, so a time has to be the database's `Now()`."""
        compiled = [queryset.values("pk").query.sql_with_params() for queryset in querysets]
        self._sql = "SELECT " + ", ".join(f"EXISTS({sql})" for sql, _ in compiled)
        self._values = [value for _, values in compiled for value in values]

    def look(self) -> list[bool]:
        with connection.cursor() as cursor:
            cursor.execute(self._sql, self._values)
            return [bool(found) for found in cursor.fetchone()]
