"""Stores the figures of evaluations that have ended, so that no page has to read all their answers."""

import logging
import threading

from django.db import close_old_connections

from webapp.actions.evaluations import store_summary
from webapp.queries.evaluation_summary import unsummarised
from webapp.queries.probes import Probe

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 2
_SECONDS_AFTER_A_FAILURE = 60
_one_at_a_time = threading.Lock()


def store_summaries(run_id: int | None = None) -> bool:
    """Of one evaluation, or of all that are due. Returns whether none failed."""
    due, succeeded = unsummarised() if run_id is None else unsummarised().filter(pk=run_id), True
    for pk in list(due.values_list("pk", flat=True)):
        with _one_at_a_time:
            try:
                if evaluation := due.select_related("run").filter(pk=pk).first():
                    store_summary(evaluation)
            except Exception:
                logger.exception("Could not work out the figures of evaluation %d.", pk)
                succeeded = False
    return succeeded


def store_summaries_until(shutting_down: threading.Event) -> None:
    """Covers for a worker that died, and for evaluations that were stopped while no worker had them."""
    pause, due = _EVERY_SECONDS, Probe(unsummarised())
    while not shutting_down.wait(pause):
        try:
            pause = _SECONDS_AFTER_A_FAILURE if any(due.look()) and not store_summaries() else _EVERY_SECONDS
        except Exception:
            logger.exception("Could not look for evaluations to summarise. Trying again.")
            close_old_connections()
