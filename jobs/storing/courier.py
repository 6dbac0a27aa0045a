"""Fetches a run's folder before its engine starts, and sends what the engine writes. With no store it does nothing.

Transfers have a thread of their own, so that neither a large checkpoint nor a store that is down costs the lease.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from django.conf import settings

from jobs.outages import patiently
from jobs.storing.arriving import fetch_for
from jobs.storing.changes import Changes, MovedOn
from webapp.actions.attempts import LeaseLost, renew_lease
from webapp.actions.stored_checkpoints import EngineChoice, record_delivery, replace_notice, report_activity
from webapp.artefacts import StoreError, has_store
from webapp.artefacts.cache import training_in, transit_folder
from webapp.artefacts.publishing import Parcel, Withdrawn
from webapp.artefacts.store import Missing
from webapp.models import Attempt, Outcome, RunState
from webapp.monitoring.background import in_background
from workers.events import BestChanged, CheckpointSaved, Evaluated, Event

logger = logging.getLogger(__name__)

Ending = tuple[Outcome, str, str]

_EVERY_SECONDS = 10.0
_RETRY_SECONDS = 2.0
_POLL_SECONDS = 0.1
_RENEW_SECONDS = 0.5
_WAITING = "Waiting for the artefact store."
_UNDELIVERED = "Its last checkpoint did not reach the store, so the steps after the one before will be done again."


class Courier:
    def __init__(self, attempt: Attempt, shutting_down: threading.Event) -> None:
        self._attempt = attempt
        self._shutting_down = shutting_down
        self._is_due, self._engine_ended, self._over = threading.Event(), threading.Event(), threading.Event()
        self._choice: EngineChoice | None = None
        self._complaint = ""

    def around(self, run_engine: Callable[[], Ending]) -> Ending:
        """The attempt does not end until all that it wrote is stored, unless its worker has to leave."""
        if not has_store():
            return run_engine()
        try:
            with training_in(self._attempt.run.folder.path):
                replace_notice(self._attempt, _WAITING)
                fetching = in_background(partial(self._until_it_works, partial(fetch_for, self._attempt)))
                if not self._await(fetching, "Fetching its files from the store", is_needed=False):
                    return Outcome.STOPPED, "", ""
                report_activity(self._attempt, "Starting the engine")
                changes = Changes(self._attempt.run.folder.path, self._attempt.number)
                sending = in_background(partial(self._keep_sending, changes))
                ending = run_engine()
                self._engine_ended.set()
                self._is_due.set()
                if self._await(sending, "Sending its files to the store", is_needed=True):
                    return ending
                return ending if ending[0] == Outcome.FAILED else (Outcome.STOPPED, _UNDELIVERED, "")
        finally:
            self._over.set()
            self._is_due.set()

    def hear(self, event: Event) -> None:
        if isinstance(event, CheckpointSaved | BestChanged | Evaluated):
            self._is_due.set()

    def _await(self, work: Future[None], activity: str, *, is_needed: bool) -> bool:
        """False if it gave up. What is needed outlasts a stop, and gets a grace time in a shutdown."""
        give_up_at = math.inf
        while not wait([work], _RENEW_SECONDS).done:
            state = patiently(partial(renew_lease, self._attempt), self._shutting_down)
            patiently(
                partial(report_activity, self._attempt, _WAITING if self._complaint else activity), self._shutting_down
            )
            if not is_needed and (state != RunState.RUNNING or self._shutting_down.is_set()):
                return False
            if self._shutting_down.is_set():
                give_up_at = min(give_up_at, time.monotonic() + settings.ENV.stop_grace_seconds)
                if self._complaint and time.monotonic() > give_up_at:
                    return False
        work.result()
        return True

    def _keep_sending(self, changes: Changes) -> None:
        while not self._over.is_set():
            self._is_due.wait(_EVERY_SECONDS)
            self._is_due.clear()
            is_last = self._engine_ended.is_set()
            try:
                patiently(partial(self._send, changes), self._over)
                if is_last:
                    return
            except (MovedOn, Withdrawn):
                self._is_due.set()
            except LeaseLost:
                raise
            except Exception:
                if is_last:
                    raise
                logger.exception("Could not send the files of %s. Trying again.", self._attempt)

    def _send(self, changes: Changes) -> None:
        with transit_folder() as held:
            changed = changes.take(held)
            is_news = bool(changed.saved) or changed.choice != self._choice
            if not (changed.sources or is_news):
                return
            with Parcel(changed.sources) as parcel:
                self._until_it_works(parcel.send)
                # The events stay on this host, so the store must never be ahead of the database.
                while not Attempt.objects.filter(pk=self._attempt.pk, events_read__gte=changed.events).exists():
                    self._pause(_POLL_SECONDS)
                record_delivery(self._attempt, parcel, changed.saved, changed.choice if is_news else None)
        changes.note_stored(changed)
        self._choice = changed.choice

    def _until_it_works(self, transfer: Callable[[], None]) -> None:
        while True:
            self._pause(0)
            try:
                patiently(transfer, self._over)
                return self._complain("")
            except Missing:
                raise
            except StoreError as error:
                self._complain(f"{_WAITING} {error.message} A checkpoint counts only once it is there.")
                self._pause(_RETRY_SECONDS)

    def _complain(self, complaint: str) -> None:
        if bool(complaint) != bool(self._complaint):
            logger.warning("%s: %s", self._attempt, complaint or "The artefact store answers again.")
            patiently(partial(replace_notice, self._attempt, _WAITING, complaint), self._over)
            self._complaint = complaint

    def _pause(self, seconds: float) -> None:
        if self._over.wait(seconds):
            raise LeaseLost(str(self._attempt))
