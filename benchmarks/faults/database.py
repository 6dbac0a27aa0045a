"""Reads an installation's database directly, so that what is checked has not passed through the code under test."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg


class Database:
    def __init__(self, url: str, home: Path) -> None:
        self._url = url
        self._file = home / "gradeloop.sqlite3"

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(self._connect()) as connection:
            return connection.execute(sql).fetchall()

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]

    @contextmanager
    def run_locked(self, run_id: int) -> Iterator[None]:
        with closing(self._connect()) as connection:
            if self._url:
                connection.execute(f"SELECT 1 FROM webapp_run WHERE id = {run_id} FOR UPDATE")
            else:
                connection.execute("BEGIN IMMEDIATE")
            yield

    def someone_waits_for_a_lock(self) -> bool:
        return bool(self.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))

    def empty_the_log(self) -> None:
        """SQLite writes over its old log, and so would not meet a full disk for some time."""
        if not self._url:
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self) -> Any:
        return psycopg.connect(self._url) if self._url else sqlite3.connect(self._file, 60, isolation_level=None)
