"""SQLite cannot take its write lock back, so a process that freezes while it writes would stop all the others."""

import math
import sqlite3
import time
from contextlib import closing

import psutil
from django.db import connection

from jobs.guarded import GuardedProcess

# Writers wait for 20 seconds, so those that were held up still get their turn.
_PATIENCE_SECONDS = 10


class FrozenWriter:
    def __init__(self, guarded: GuardedProcess) -> None:
        self._guarded = guarded
        self._since = math.inf

    def is_in_the_way(self) -> bool:
        """Call it often. True once the process has been stopped, and the database locked, at every look for a while."""
        suspected = connection.vendor == "sqlite" and self._is_stopped() and _is_locked()
        self._since = min(self._since, time.monotonic()) if suspected else math.inf
        return time.monotonic() - self._since > _PATIENCE_SECONDS

    def _is_stopped(self) -> bool:
        try:
            return any(each.status() == psutil.STATUS_STOPPED for each in psutil.Process(self._guarded.pid).children())
        except psutil.Error:
            return False


def _is_locked() -> bool:
    try:
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0.1, isolation_level=None)) as probe:
            probe.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
