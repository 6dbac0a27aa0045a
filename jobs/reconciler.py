"""Puts right what a crash or a lost message leaves wrong. Every worker runs it, and any number may at once."""

import logging
import threading

from django.db import close_old_connections

from webapp.actions.advancing import advance_pipelines
from webapp.actions.attempts import expire_leases
from webapp.actions.errands import tidy_errands
from webapp.actions.followers import expire_followers
from webapp.actions.notifications import wake_workers
from webapp.actions.workers import forget_silent_workers
from webapp.celery import RUN_ERRANDS
from webapp.models import Errand, ErrandState

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 2


def reconcile() -> None:
    if expired := expire_leases():
        logger.warning("Took back %d run(s) from workers that stopped responding.", expired)
    expire_followers()
    forget_silent_workers()
    tidy_errands()
    advance_pipelines()
    if Errand.objects.filter(state=ErrandState.QUEUED).exists():
        wake_workers(RUN_ERRANDS)


def reconcile_until(shutting_down: threading.Event) -> None:
    while not shutting_down.is_set():
        try:
            reconcile()
        except Exception:
            logger.exception("Could not reconcile. Trying again.")
            close_old_connections()
        shutting_down.wait(_EVERY_SECONDS)
