"""Sees one attempt through: starts its engine, records its events, keeps its lease, and says how it ended."""

import logging
import threading
import time
from functools import partial

from django.conf import settings
from django.db import connection

from jobs.devices import Device
from jobs.exits import MemoryKills, describe_exit
from jobs.guarded import GuardedProcess
from jobs.ingest import Ingest, Listener, ingest_leftovers
from jobs.leading import Followers
from jobs.mirroring import Mirror
from jobs.outages import OUTAGES, patiently
from jobs.shares import Share
from jobs.storing.courier import Courier
from jobs.switching import Switchboard
from webapp.actions.attempts import LeaseLost, end_attempt, renew_lease
from webapp.artefacts.named_models import spec_here
from webapp.models import Attempt, Outcome, Run, RunState, Split
from webapp.queries.endpoints import ready_to_run
from webapp.queries.probes import Probe
from workers.commands import Stop
from workers.events import Event, Finished, Started, StepDone
from workers.failure import out_of_memory
from workers.folder import Job
from workers.full_disk import disk_is_full, has_no_room, says_disk_is_full
from workers.memory_limits import shrink_after_kill

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_LOOK_SECONDS = 0.5
_RENEWALS_A_LEASE = 10
# A backlog of events is taken in parts, so that the lease is renewed and a stop or a pause is heard meanwhile.
_INGEST_SECONDS = 1.0
# An engine that has reported its end gets this long to exit by itself.
_EXIT_SECONDS = 10
# When another node has ended with a fault, node 0 gets this long to report the cause.
_REPORT_SECONDS = 3


class Supervisor:
    def __init__(
        self, attempt: Attempt, device: Device | Share, shutting_down: threading.Event, listener: Listener | None = None
    ) -> None:
        self._attempt = attempt
        self._share = device if isinstance(device, Share) else Share((device,))
        self._followers = Followers(attempt)
        self._shutting_down = shutting_down
        self._listener = listener
        self._folder = attempt.run.folder
        self._switchboard = Switchboard(attempt)
        self._mirror = Mirror(attempt)
        self._courier = Courier(attempt, shutting_down)
        held = Run.objects.filter(pk=attempt.run_id, attempt_number=attempt.number)
        to_pass_on = attempt.run.pending_switches(), attempt.run.additions.filter(unsent=True)
        self._news = Probe(held.filter(state=RunState.RUNNING, pausing_for=""), *to_pass_on)
        self._renew_at = 0.0
        self._started = False
        self._finished: Finished | None = None
        self._slowest_step = 0.0
        self._told_to_stop = False
        self._pausing = False
        self._remedy = ""
        self._kill_at = float("inf")

    def supervise(self) -> None:
        try:
            try:
                ending = self._courier.around(self._run_engine)
            except LeaseLost:
                raise
            except Exception as error:
                logger.exception("Could not supervise: %s", self._attempt)
                ending = _ending_after(error)
            outcome, reason, advice = ending
            self._mirror.finish(outcome, partial(renew_lease, self._attempt), self._shutting_down.is_set)
            paused = outcome == Outcome.STOPPED and self._pausing
            end = partial(end_attempt, self._attempt, Outcome.PAUSED if paused else outcome, reason, advice)
            patiently(partial(end, remedy=self._remedy), self._shutting_down)
        except LeaseLost:
            logger.warning("%s lost its lease, and was ended.", self._attempt)
        finally:
            self._mirror.kill()

    def _run_engine(self) -> tuple[Outcome, str, str]:
        ingest_leftovers(self._attempt)  # First, since they may say what became of a switch.
        self._prepare_folder()
        self._mirror.start()
        kills, limits = MemoryKills(), self._folder.memory_limits()
        with self._folder.log_path(self._attempt.number).open("ab") as log:
            options = self._share.options(self._folder.attempt_path(self._attempt.number), log)
            engine = GuardedProcess(self._share.command(self._attempt), **options)
        try:
            status = self._watch(engine, kills)
        finally:
            engine.kill()
        if self._finished is not None or not self._told_to_stop:
            self._followers.hear_out(partial(renew_lease, self._attempt))
        return self._ending(status, kills, has_shrunk=self._folder.memory_limits() != limits)

    def _ending(self, status: int, kills: MemoryKills, *, has_shrunk: bool) -> tuple[Outcome, str, str]:
        if self._finished is not None:
            return Outcome(self._finished.outcome), self._finished.reason, self._finished.advice
        if self._told_to_stop:
            late = "It did not save a checkpoint in time, so the steps after the last one will be done again."
            return Outcome.STOPPED, late if self._started else "", ""
        if has_no_room(self._folder.path):  # The engine could not even write that down.
            return Outcome.FAILED, disk_is_full().reason, disk_is_full().advice
        spec, failure = self._attempt.run.spec, out_of_memory()
        if self._followers.ran_out_of_memory or kills.explain(status, under_torchrun=self._share.node is not None):
            if self._started:  # No smaller batch helps a model to load.
                self._remedy = shrink_after_kill(self._folder, spec) or ""
            return Outcome.INTERRUPTED if self._remedy else Outcome.FAILED, failure.reason, failure.advice
        if has_shrunk and self._share.node and spec.parallelism == "fsdp":  # Its ranks cannot try again in place.
            return Outcome.INTERRUPTED, failure.reason, failure.advice
        advice = "The log may say why. A lack of memory is the usual cause of a kill."
        return Outcome.INTERRUPTED, self._followers.fault or f"The engine {describe_exit(status)}.", advice

    def _prepare_folder(self) -> None:
        run = self._attempt.run
        dataset = run.dataset_version
        held_out = dataset.path(Split.HELD_OUT) if dataset.held_out_count else None
        self._folder.attempt_path(self._attempt.number).mkdir(parents=True, exist_ok=True)
        job = Job(spec=spec_here(ready_to_run(run.spec)), reward=self._switchboard.prepare())
        self._folder.prepare(job, dataset.path(Split.TRAIN), held_out)

    def _watch(self, engine: GuardedProcess, kills: MemoryKills) -> int:
        """Returns the engine's exit status, once all its events are recorded."""
        ingest = Ingest(self._attempt, self._attempt, self._hear)
        looked = 0.0
        while True:
            if time.monotonic() >= self._kill_at:
                engine.kill()
            status = engine.poll()
            try:
                if ingest.catch_up(_INGEST_SECONDS, last=status is not None) and status is not None:
                    return status
                if time.monotonic() - looked >= _LOOK_SECONDS:
                    self._heed_the_run(engine)
                    looked = time.monotonic()
                    self._mirror.check()
                    self._heed_followers()
                    if status is None:
                        kills.forget_old()
            except OUTAGES as error:
                logger.warning("The database is not answering (%s). Trying again.", error)
                connection.close()
                if self._shutting_down.wait(1) and status is not None:
                    raise
            if self._shutting_down.is_set():
                self._stop(settings.ENV.stop_grace_seconds)
            time.sleep(_POLL_SECONDS)

    def _heed_the_run(self, engine: GuardedProcess) -> None:
        """Most turns are one light query, since they take their time from training."""
        goes_on, *to_pass_on = self._news.look()
        if goes_on and not any(to_pass_on) and time.monotonic() < self._renew_at:
            return
        state = renew_lease(self._attempt)
        if engine.poll() is None:
            engine.beat()
        self._renew_at = time.monotonic() + settings.ENV.lease_seconds / _RENEWALS_A_LEASE
        self._switchboard.pass_on()
        if state in (RunState.STOPPING, RunState.WAITING):
            self._pausing = state == RunState.WAITING
            self._stop(settings.ENV.stop_grace_seconds)

    def _heed_followers(self) -> None:
        self._followers.look()
        if self._followers.fault:
            self._kill_at = min(self._kill_at, time.monotonic() + _REPORT_SECONDS)
        elif self._followers.are_leaving:
            self._stop(settings.ENV.stop_grace_seconds)

    def _stop(self, grace_seconds: float) -> None:
        if not self._told_to_stop:
            self._told_to_stop = True
            self._folder.commands().append(Stop(attempt=self._attempt.number))
        # An engine that is still loading has nothing to save. One that is training may have to finish its step.
        allowed = grace_seconds + 2 * self._slowest_step if self._started else 0
        self._kill_at = min(self._kill_at, time.monotonic() + allowed)

    def _hear(self, event: Event) -> None:
        match event:
            case Started():
                self._started = True
            case StepDone():
                self._slowest_step = max(self._slowest_step, event.seconds)
            case Finished():
                self._finished = event
                self._kill_at = min(self._kill_at, time.monotonic() + _EXIT_SECONDS)
        self._mirror.hear(event)
        self._courier.hear(event)
        if self._listener:
            self._listener(event)


def _ending_after(error: Exception) -> tuple[Outcome, str, str]:
    if says_disk_is_full(error):
        return Outcome.FAILED, disk_is_full().reason, disk_is_full().advice
    if isinstance(error, OUTAGES):
        return Outcome.INTERRUPTED, "Its worker lost the database.", "Check the database, then resume."
    reason = f"The worker could not carry on with the run: {error}"
    return Outcome.FAILED, reason, "The worker's output has the details. Mend the cause, then resume."
