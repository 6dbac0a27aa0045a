"""Judges' replies, kept on disk and shared by every process with the same home."""

import logging
import math
import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from rewards.judges.types import Reply

logger = logging.getLogger(__name__)

JUDGE_CACHE = "judge-cache.sqlite3"
MAX_BYTES = 256 * 2**20
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL, used REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS by_use ON replies (used);
"""
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_STALEST = """
    DELETE FROM replies
    WHERE key IN (SELECT key FROM replies ORDER BY used LIMIT 1 + (SELECT count(*) FROM replies) / 5)
"""


def cache_path() -> Path:
    return Path(os.environ.get("GRADELOOP_HOME") or "~/.gradeloop").expanduser() / JUDGE_CACHE


def recall(keys: Collection[bytes]) -> dict[bytes, Reply]:
    found = {}
    try:
        with _transaction() as database:
            for key in keys:
                if row := database.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone():
                    found[key] = Reply.model_validate_json(row[0])
            database.executemany("UPDATE replies SET used = ? WHERE key = ?", ((time.time(), key) for key in found))
    except (OSError, RuntimeError, ValueError, sqlite3.Error) as error:
        _warn_once(str(error))
    return found


def known(keys: Collection[bytes]) -> set[bytes]:
    """Those that have a reply. Unlike `recall` it writes nothing, so it is cheap enough to use between tokens."""
    try:
        with _transaction("DEFERRED") as database:
            return {key for key in keys if database.execute("SELECT 1 FROM replies WHERE key = ?", (key,)).fetchone()}
    except (OSError, RuntimeError, ValueError, sqlite3.Error) as error:
        _warn_once(str(error))
        return set()


def keep(replies: Mapping[bytes, Reply]) -> None:
    rows = ((key, reply.model_dump_json(exclude_defaults=True), time.time()) for key, reply in replies.items())
    try:
        with _transaction() as database:
            database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", rows)
            while database.execute(_BYTES_USED).fetchone()[0] > MAX_BYTES and database.execute(_DROP_STALEST).rowcount:
                pass
    except (OSError, RuntimeError, ValueError, sqlite3.Error) as error:
        _warn_once(str(error))


def size() -> int:
    """In replies. One that cannot be read has none."""
    try:
        with _transaction("DEFERRED") as database:
            return int(database.execute("SELECT count(*) FROM replies").fetchone()[0])
    except (OSError, sqlite3.Error):
        return 0


def forget(unused_since: float = math.inf) -> None:
    """By default every reply, since a key does not tell what it is about. None can be read back from the file."""
    try:
        with _transaction() as database:
            deleted = database.execute("DELETE FROM replies WHERE used < ?", (unused_since,)).rowcount
        if deleted or unused_since == math.inf:
            with closing(sqlite3.connect(cache_path(), timeout=20, isolation_level=None)) as database:
                database.execute("VACUUM")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
        cache_path().unlink(missing_ok=True)


@contextmanager
def _transaction(locking: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
    """A connection for each use is cheap beside a judge's call, and is safe across threads and forks."""
    path = cache_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=20, isolation_level=None)) as database:
        database.executescript(_SCHEMA)
        database.execute(f"BEGIN {locking}")
        yield database
        database.execute("COMMIT")


@cache
def _warn_once(cause: str) -> None:
    logger.warning("Judges' replies are not being cached: judge-cache.sqlite3 in the home cannot be used (%s).", cause)
