"""Puts right what a crash or a lost message leaves wrong. Every worker runs it, and any number may at once."""

import logging
import threading

from django.db import close_old_connections

from jobs.devices import local_devices
from jobs.summaries import store_summaries_until
from webapp.actions.advancing import advance_pipelines
from webapp.actions.attempts import expire_leases
from webapp.actions.errands import tidy_errands
from webapp.actions.notifications import wake_workers
from webapp.celery import RUN_ERRANDS
from webapp.models import DeviceLease, Errand, ErrandState, Run, RunState

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 2


def reconcile() -> None:
    if expired := expire_leases():
        logger.warning("Took back %d run(s) from workers that stopped responding.", expired)
    names = [device.name for device in local_devices()]
    has_free_device = DeviceLease.objects.filter(device__in=names).count() < len(names)
    if has_free_device and Run.objects.filter(state=RunState.QUEUED).exists():
        wake_workers()
    tidy_errands()
    advance_pipelines()
    if Errand.objects.filter(state=ErrandState.QUEUED).exists():
        wake_workers(RUN_ERRANDS)


def reconcile_until(shutting_down: threading.Event) -> None:
    # A large evaluation's figures take a while, and leases must not wait for them.
    threading.Thread(target=store_summaries_until, args=[shutting_down], name="summaries", daemon=True).start()
    while not shutting_down.is_set():
        try:
            reconcile()
        except Exception:
            logger.exception("Could not reconcile. Trying again.")
            close_old_connections()
        shutting_down.wait(_EVERY_SECONDS)
