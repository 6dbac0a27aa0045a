"""Applies the retention settings, soon after a worker starts and then every hour."""

import logging
import threading

from django.db import connection

from webapp.actions.retention import apply_retention

logger = logging.getLogger(__name__)

_FIRST_AFTER_SECONDS, _EVERY_SECONDS = 120, 3600


def apply_retention_until(shutting_down: threading.Event) -> None:
    pause = _FIRST_AFTER_SECONDS
    while not shutting_down.wait(pause):
        pause = _EVERY_SECONDS
        try:
            apply_retention(lambda: not shutting_down.is_set())
        except Exception:
            logger.exception("Could not apply the retention settings. Trying again in an hour.")
        finally:
            connection.close()
