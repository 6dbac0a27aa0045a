"""Moves an attempt's events from its run's folder into the database."""

import logging
import math
import time
from collections.abc import Callable

from django.conf import settings

from jobs.pacing import AUDIT_SHARE_OF_TIME, Pace
from webapp.actions.alerts import check_audit
from webapp.actions.attempts import renew_lease
from webapp.actions.checkpoints import settle_holds
from webapp.actions.filling import fill_queues
from webapp.actions.run_events import record_event
from webapp.models import Attempt, Run
from workers.events import CheckpointSaved, Event, Finished, Started, StepDone

logger = logging.getLogger(__name__)

Listener = Callable[[Event], None]

# A queue that is new to a long run has every step to read, and the lease is not renewed meanwhile.
_AUDIT_SHARE_OF_LEASE = 0.2
# Against hidden references any step may raise an alert, and in a short run a few steps' delay would matter.
_STEPS_ALWAYS_CHECKED = 100
_SECONDS_A_PART = 1.0


class Ingest:
    def __init__(self, holder: Attempt, source: Attempt, listener: Listener | None = None) -> None:
        self._holder = holder
        self._source = source
        self._listener = listener
        self._events = holder.run.folder.events(source.number)
        self._read = source.events_read
        self._audit_pace = Pace(AUDIT_SHARE_OF_TIME)
        self._audit_is_behind = False

    def catch_up(self, seconds: float = math.inf, *, last: bool = False) -> bool:
        """False if it ran out of time, which may leave some events for the next call. `last`: the engine has gone."""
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
                _fill_queues(self._holder.run_id)
                self._audit_is_behind = True
            if self._audit_is_behind and (last or self._audit_pace.is_due or any(map(self._cannot_wait, recorded))):
                with self._audit_pace.turn():
                    _check_audit(self._holder.run_id)
                self._audit_is_behind = False
            if any(isinstance(event, Started | CheckpointSaved) for event in recorded):
                _before_the_next_pruning(self._holder.run)
        finally:
            if self._listener:
                for event in recorded:
                    self._listener(event)
        return in_time

    def _cannot_wait(self, event: Event) -> bool:
        is_early = isinstance(event, StepDone) and event.step <= _STEPS_ALWAYS_CHECKED
        return isinstance(event, Finished) or (is_early and bool(self._holder.run.definition.get("hidden_reference")))


def ingest_leftovers(holder: Attempt) -> None:
    """An engine can save a checkpoint after its worker's last read, and those steps will not be done again."""
    attempts = holder.run.attempts.filter(number__lt=holder.number)
    # Whatever an attempt wrote after its successor had started is about steps that were done again.
    last_to_start = attempts.exclude(setup=[]).last()
    for earlier in attempts.filter(number__gte=last_to_start.number if last_to_start else 0):
        ingest, is_read = Ingest(holder, earlier), False
        while not is_read:  # In parts, or a long backlog would outlast the lease, and count as another interruption.
            is_read = ingest.catch_up(_SECONDS_A_PART, last=True)
            renew_lease(holder)


def _before_the_next_pruning(run: Run) -> None:
    try:
        if run.objective.trains:
            settle_holds(run)
    except Exception:
        logger.exception("Could not settle which checkpoints of run %d are needed", run.pk)


def _fill_queues(run_id: int) -> None:
    """A fault here must not end the training, and the next step makes up for it."""
    try:
        fill_queues(run_id)
    except Exception:
        logger.exception("Could not fill the queues of run %d", run_id)


def _check_audit(run_id: int) -> None:
    try:
        check_audit(run_id, _AUDIT_SHARE_OF_LEASE * settings.ENV.lease_seconds)
    except Exception:
        logger.exception("Could not check the audit of run %d", run_id)
