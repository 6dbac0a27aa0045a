"""Feeds an attempt's metrics to the process that mirrors them. Whatever goes wrong here is a notice on the run."""

import contextlib
import importlib.util
import logging
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.conf import settings

from jobs.guarded import GuardedProcess
from webapp.actions.attempts import LeaseLost
from webapp.actions.notices import add_notice
from webapp.models import Attempt, HeldOutScore, Run
from workers.events import Evaluated, Event, Started, StepDone
from workers.launching import engine_environment
from workers.metrics import TERM_PREFIX
from workers.mirroring import NOTHING_SENT, Ending, MirrorFiles, Opening, Point, mirror_command

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# How long a tracker may take over one point while the run trains, and over all that is left once it has ended.
_STALL_SECONDS = 300.0
_ENDING_SECONDS = 60.0
_SHUTDOWN_SECONDS = 5.0
# These would put every run into one of the tracker's, or have it look for a model to upload.
_WITHHELD = {"WANDB_RUN_ID", "WANDB_LOG_MODEL", "WANDB_WATCH", "MLFLOW_RUN_ID", "MLFLOW_NESTED_RUN"}


class _Tracker(NamedTuple):
    title: str
    variables: str


# By the name of the setting, which is also that of the package and of our extra.
_TRACKERS = {
    "tensorboard": _Tracker("TensorBoard", "TENSORBOARD_LOGGING_DIR"),
    "wandb": _Tracker("W&B", "WANDB_API_KEY and WANDB_BASE_URL"),
    "mlflow": _Tracker("MLflow", "MLFLOW_TRACKING_URI and its credentials"),
}


class Mirror:
    """Does nothing for a run that names no tracker."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._tracker = attempt.run.definition.get("report_to", "none")
        self._files = MirrorFiles(attempt.run.folder, attempt.number)
        self._process: GuardedProcess | None = None
        self._opened = self._ended = False
        self._fed = self._sent = NOTHING_SENT
        self._moved_at = time.monotonic()

    def start(self) -> None:
        """Along with the engine, so that both have loaded by the first step."""
        run = self._attempt.run
        if self._tracker not in _TRACKERS or not run.objective.trains:
            return
        with self._harmlessly():
            if importlib.util.find_spec(self._tracker) is None:
                self._give_up("it is not installed on the worker", f"Install Gradeloop's `{self._tracker}` extra.")
                return
            self._process = GuardedProcess(
                mirror_command(self._tracker, run.folder.path, self._attempt.number),
                env=_environment(),
                # Trackers print their addresses, and sometimes their keys.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def hear(self, event: Event) -> None:
        if self._process is None:
            return
        with self._harmlessly():
            match event:
                case Started():
                    self._open(event.from_step)
                case StepDone():
                    self._feed(_trained(event.step, event.metrics, event.seconds))
                case Evaluated():
                    self._feed(_held_out(event))

    def check(self) -> None:
        if self._process is None:
            return
        with self._harmlessly():
            status, sent = self._process.poll(), self._files.progress().sent
            if sent != self._sent or sent >= self._fed:
                self._sent, self._moved_at = sent, time.monotonic()
            if status == 0 and self._ended:
                self.kill()
            elif status is not None:
                path = self._files.failure_path
                self._give_up(f"it failed ({path.read_text('utf-8') if path.exists() else f'exit status {status}'})")
            elif time.monotonic() - self._moved_at > _STALL_SECONDS:
                self._give_up("it stopped answering")

    def finish(self, outcome: str, meanwhile: Callable[[], object], is_hurried: Callable[[], bool]) -> None:
        """Waits a while for the last points to be sent."""
        if self._process is None or not self._opened:
            return
        with self._harmlessly():
            self._files.feed.append(Ending(outcome=outcome))
            self._ended, began = True, time.monotonic()
            while self._process is not None:
                meanwhile()
                time.sleep(_POLL_SECONDS)
                self.check()
                allowed = _SHUTDOWN_SECONDS if is_hurried() else _ENDING_SECONDS
                if self._process is not None and time.monotonic() - began > allowed:
                    self._give_up("it did not answer in time")

    def kill(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()

    def _open(self, from_step: int) -> None:
        """The history comes first: a fork has its parent's, and an earlier attempt may have left some unsent."""
        run = Run.objects.get(pk=self._attempt.run_id)
        used = run.spec.model_dump(mode="json", exclude=set(run.objective.ignores))
        inputs = {"gradeloop_run": run.pk, "dataset": str(run.dataset_version), "reward": str(run.reward_version)}
        self._files.feed.append(Opening(name=run.name, key=run.key.hex, settings=used | inputs, from_step=from_step))
        self._opened = True
        unsent = {"step__gte": self._files.progress().sent[0], "step__lte": from_step}
        history = [
            *(_trained(row.step, row.values, row.seconds) for row in run.metrics.filter(**unsent)),
            *map(_held_out, run.held_out_scores.filter(**unsent)),
        ]
        for point in sorted(history, key=lambda point: point.place):
            self._feed(point)

    def _feed(self, point: Point) -> None:
        self._files.feed.append(point)
        self._fed = point.place

    def _give_up(self, cause: str, advice: str = "") -> None:
        self.kill()
        title, variables = _TRACKERS[self._tracker]
        advice = advice or f"Check {variables} on the worker."
        add_notice(self._attempt.run_id, f"{title} may lack this run's metrics: {cause}. {advice}")

    @contextlib.contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except LeaseLost:
            raise
        except Exception as error:
            logger.exception("Could not mirror the metrics of run %d", self._attempt.run_id)
            with contextlib.suppress(Exception):
                self._give_up(f"the worker met an error ({type(error).__name__})", "Its output has the details.")


def _trained(step: int, metrics: dict[str, float], seconds: float) -> Point:
    return Point(step=step, held_out=False, values={**metrics, "seconds": seconds})


def _held_out(score: Evaluated | HeldOutScore) -> Point:
    terms = {TERM_PREFIX + name: value for name, value in score.terms.items()}
    values = {"reward": score.reward, "hidden_accuracy": score.hidden_accuracy, **terms}
    return Point(step=score.step, held_out=True, values=values)


def _environment() -> dict[str, str]:
    """Left to themselves, the trackers would write wherever the worker happened to be started."""
    home = settings.ENV.folder("trackers")
    defaults = {
        "TENSORBOARD_LOGGING_DIR": str(home / "tensorboard"),
        "WANDB_DIR": str(home),
        "WANDB_PROJECT": "gradeloop",
        "WANDB_ERROR_REPORTING": "false",
        "MLFLOW_TRACKING_URI": f"sqlite:///{home / 'mlflow.db'}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    inherited = {name: value for name, value in engine_environment(None).items() if name not in _WITHHELD}
    return inherited | {name: os.environ.get(name) or value for name, value in defaults.items()}
