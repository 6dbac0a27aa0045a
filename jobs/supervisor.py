"""Sees one attempt through: starts its engine, records its events, keeps its lease, and says how it ended."""

import contextlib
import logging
import re
import signal
import subprocess
import threading
import time
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from jobs.devices import Device
from jobs.guard import SIGNALLED
from jobs.guarded import GuardedProcess
from jobs.ingest import Ingest, Listener, ingest_leftovers
from jobs.mirroring import Mirror
from jobs.switching import Switchboard
from webapp.actions.attempts import LeaseLost, end_attempt, renew_lease
from webapp.models import Attempt, Outcome, RunState, Split
from webapp.queries.endpoints import ready_to_run
from workers.commands import Stop
from workers.events import Event, Finished, Started, StepDone
from workers.failure import out_of_memory
from workers.folder import Job
from workers.launching import engine_command, engine_environment

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_RENEW_SECONDS = 0.5
# A backlog of events is taken in parts, so that the lease is renewed and a stop or a pause is heard meanwhile.
_INGEST_SECONDS = 1.0
# An engine that has reported its end gets this long to exit by itself.
_EXIT_SECONDS = 10


class Supervisor:
    def __init__(
        self, attempt: Attempt, device: Device, shutting_down: threading.Event, listener: Listener | None = None
    ) -> None:
        self._attempt = attempt
        self._device = device
        self._shutting_down = shutting_down
        self._listener = listener
        self._folder = attempt.run.folder
        self._switchboard = Switchboard(attempt)
        self._mirror = Mirror(attempt)
        self._started = False
        self._finished: Finished | None = None
        self._slowest_step = 0.0
        self._told_to_stop = False
        self._pausing = False
        self._kill_at = float("inf")

    def supervise(self) -> None:
        try:
            try:
                ending = self._run_engine()
            except LeaseLost:
                raise
            except Exception as error:
                logger.exception("Could not supervise: %s", self._attempt)
                reason = f"The worker could not carry on with the run: {error}"
                ending = Outcome.FAILED, reason, "The worker's output has the details. Mend the cause, then resume."
            outcome, reason, advice = ending
            self._mirror.finish(outcome, partial(renew_lease, self._attempt), self._shutting_down.is_set)
            paused = outcome == Outcome.STOPPED and self._pausing
            end_attempt(self._attempt, Outcome.PAUSED if paused else outcome, reason, advice)
        except LeaseLost:
            logger.warning("%s lost its lease, and was ended.", self._attempt)
        finally:
            self._mirror.kill()

    def _run_engine(self) -> tuple[Outcome, str, str]:
        ingest_leftovers(self._attempt)  # First, since they may say what became of a switch.
        self._prepare_folder()
        self._mirror.start()
        oom_kills = _oom_kills()
        with self._folder.log_path(self._attempt.number).open("ab") as log:
            engine = GuardedProcess(
                engine_command(self._folder.path, self._attempt.number),
                # If this worker freezes, its engine is gone by the time another may take the run.
                patience=settings.ENV.lease_seconds,
                env=engine_environment(self._device.gpu),
                cwd=self._folder.attempt_path(self._attempt.number),
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            status = self._watch(engine)
        finally:
            engine.kill()

        if self._finished is not None:
            return Outcome(self._finished.outcome), self._finished.reason, self._finished.advice
        if self._told_to_stop:
            late = "It did not save a checkpoint in time, so the steps after the last one will be done again."
            return Outcome.STOPPED, late if self._started else "", ""
        if status == SIGNALLED + signal.SIGKILL and _oom_kills() > oom_kills:
            failure = out_of_memory()
            return Outcome.FAILED, failure.reason, failure.advice
        advice = "The log may say why. A lack of memory is the usual cause of a kill."
        return Outcome.INTERRUPTED, f"The engine {_describe_exit(status)}.", advice

    def _prepare_folder(self) -> None:
        run = self._attempt.run
        dataset = run.dataset_version
        held_out = dataset.path(Split.HELD_OUT) if dataset.held_out_count else None
        self._folder.attempt_path(self._attempt.number).mkdir(parents=True, exist_ok=True)
        job = Job(spec=ready_to_run(run.spec), reward=self._switchboard.prepare())
        self._folder.prepare(job, dataset.path(Split.TRAIN), held_out)

    def _watch(self, engine: GuardedProcess) -> int:
        """Returns the engine's exit status, once all its events are recorded."""
        ingest = Ingest(self._attempt, self._attempt, self._hear)
        renewed = 0.0
        while True:
            if time.monotonic() >= self._kill_at:
                engine.kill()
            status = engine.poll()
            try:
                if ingest.catch_up(_INGEST_SECONDS) and status is not None:
                    return status
                if time.monotonic() - renewed >= _RENEW_SECONDS:
                    state = renew_lease(self._attempt)
                    if status is None:
                        engine.beat()
                    renewed = time.monotonic()
                    self._switchboard.pass_on()
                    self._mirror.check()
                    if state in (RunState.STOPPING, RunState.WAITING):
                        self._pausing = state == RunState.WAITING
                        self._stop(settings.ENV.stop_grace_seconds)
            except (OperationalError, InterfaceError) as error:
                logger.warning("The database is not answering (%s). Trying again.", error)
                connection.close()
                if self._shutting_down.wait(1) and status is not None:
                    raise
            if self._shutting_down.is_set():
                self._stop(settings.ENV.stop_grace_seconds)
            time.sleep(_POLL_SECONDS)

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
        if self._listener:
            self._listener(event)


def _describe_exit(status: int) -> str:
    with contextlib.suppress(ValueError):
        if status > SIGNALLED or status < 0:
            return f"was ended by {signal.Signals(status - SIGNALLED if status > 0 else -status).name}"
    return f"exited unexpectedly, with status {status}"


def _oom_kills() -> int:
    """How many processes Linux has killed for lack of memory. A killed engine cannot say so itself."""
    with contextlib.suppress(OSError):
        if count := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(count.group(1))
    return 0
