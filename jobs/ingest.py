"""Moves an attempt's events from its run's folder into the database."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial

from django.conf import settings

from webapp.actions.alerts import check_audit
from webapp.actions.checkpoints import settle_holds
from webapp.actions.filling import fill_queues
from webapp.actions.run_events import record_event
from webapp.models import Attempt, Run
from workers.events import CheckpointSaved, Event, Started, StepDone

logger = logging.getLogger(__name__)

Listener = Callable[[Event], None]

# A queue that is new to a long run has every step to read, and the lease is not renewed meanwhile.
_AUDIT_SHARE_OF_LEASE = 0.2


class Ingest:
    def __init__(self, holder: Attempt, source: Attempt, listener: Listener | None = None) -> None:
        self._holder = holder
        self._source = source
        self._listener = listener
        self._events = holder.run.folder.events(source.number)
        self._read = source.events_read

    def catch_up(self, seconds: float = math.inf) -> bool:
        """False if it ran out of time, which may leave some events for the next call."""
        deadline, in_time = time.monotonic() + seconds, True
        recorded = []
        try:
            for number, event in self._events.read(after=self._read):
                record_event(self._holder, self._source, number, event)
                self._read = number
                recorded.append(event)
                if not (in_time := time.monotonic() < deadline):
                    break
            # Once for them all, or an engine with quick steps would get ever further ahead.
            if any(isinstance(event, StepDone) for event in recorded):
                _review(self._holder.run_id)
            if any(isinstance(event, Started | CheckpointSaved) for event in recorded):
                _before_the_next_pruning(self._holder.run)
        finally:
            if self._listener:
                for event in recorded:
                    self._listener(event)
        return in_time


def ingest_leftovers(holder: Attempt) -> None:
    """An engine can save a checkpoint after its worker's last read, and those steps will not be done again."""
    attempts = holder.run.attempts.filter(number__lt=holder.number)
    # Whatever an attempt wrote after its successor had started is about steps that were done again.
    last_to_start = attempts.exclude(setup=[]).last()
    for earlier in attempts.filter(number__gte=last_to_start.number if last_to_start else 0):
        Ingest(holder, earlier).catch_up()


def _before_the_next_pruning(run: Run) -> None:
    try:
        if run.objective.trains:
            settle_holds(run)
    except Exception:
        logger.exception("Could not settle which checkpoints of run %d are needed", run.pk)


def _review(run_id: int) -> None:
    """A fault here must not end the training, and the next step makes up for it."""
    seconds = _AUDIT_SHARE_OF_LEASE * settings.ENV.lease_seconds
    for doing, follow_up in (
        ("fill the queues", partial(fill_queues, run_id)),
        ("check the audit", partial(check_audit, run_id, seconds)),
    ):
        try:
            follow_up()
        except Exception:
            logger.exception("Could not %s of run %d", doing, run_id)
