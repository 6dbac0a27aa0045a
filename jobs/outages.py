"""Waits for a database that is restarting, locked or out of room."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

OUTAGES = (OperationalError, InterfaceError)
_RETRY_SECONDS = 1


def patiently(work: Callable[[], Result], giving_up: threading.Event | None = None) -> Result:
    """Calls it until the database lets it finish, so it must be safe to call again."""
    giving_up, told = giving_up or threading.Event(), False
    while True:
        try:
            return work()
        except OUTAGES as error:
            if connection.in_atomic_block:  # Only whoever began the transaction can do it again.
                raise
            if not told:
                logger.warning("The database is not answering (%s). Trying again.", str(error).partition("\n")[0])
                told = True
            connection.close()
            if giving_up.wait(_RETRY_SECONDS):
                raise
