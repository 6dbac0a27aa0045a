"""Puts right what a crash or a lost message leaves wrong. Every worker runs it, and any number may at once."""

import logging
import threading
import time

from django.db import close_old_connections

from webapp.actions.advancing import advance_pipelines
from webapp.actions.attempts import expire_leases, lapsed_attempts
from webapp.actions.errands import tidy_errands
from webapp.actions.followers import expire_followers, lapsed_followers
from webapp.actions.notifications import wake_workers
from webapp.actions.purges import resume_purges
from webapp.actions.workers import forget_silent_workers
from webapp.celery import RUN_ERRANDS
from webapp.models import Errand, ErrandState, Pipeline
from webapp.models.pipelines import LIVE
from webapp.queries.probes import Probe

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 2
# Nobody waits for old workers and errands to be forgotten.
_IN_FULL_EVERY_SECONDS = 60


def reconcile() -> None:
    if expired := expire_leases():
        logger.warning("Took back %d run(s) from workers that stopped responding.", expired)
    expire_followers()
    forget_silent_workers()
    tidy_errands()
    resume_purges()
    advance_pipelines()
    if Errand.objects.filter(state=ErrandState.QUEUED).exists():
        wake_workers(RUN_ERRANDS)


def reconcile_until(shutting_down: threading.Event) -> None:
    pending = Errand.objects.filter(state__in=[ErrandState.QUEUED, ErrandState.RUNNING])
    probe = Probe(Pipeline.objects.filter(state__in=LIVE), lapsed_attempts(), lapsed_followers(), pending)
    in_full_at = time.monotonic()
    while not shutting_down.is_set():
        try:
            has_pipelines, *others = probe.look()
            if any(others) or time.monotonic() >= in_full_at:
                reconcile()
                in_full_at = time.monotonic() + _IN_FULL_EVERY_SECONDS
            elif has_pipelines:
                advance_pipelines()
        except Exception:
            logger.exception("Could not reconcile. Trying again.")
            close_old_connections()
        shutting_down.wait(_EVERY_SECONDS)
