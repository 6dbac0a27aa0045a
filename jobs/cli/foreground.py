"""Acts as the worker for one run, and reports its progress on the terminal."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import connection

from jobs.announcing import announcing
from jobs.cli.gap_news import GapNews
from jobs.cli.interrupts import Interrupts
from jobs.cli.startup import say
from jobs.outages import OUTAGES, patiently
from jobs.standing_in import train_when_placed
from webapp.actions.attempts import expire_leases
from webapp.actions.runs import stop_run
from webapp.models import Run, RunState
from webapp.queries.gaming import gaming_in
from workers.events import Activity, Evaluated, Event, Notice, Started, StepDone, Switched
from workers.gaming import ACC_GAP, HEX_GAP

_POLL_SECONDS = 0.2
_OF_LOSSES = ("loss", "token_accuracy", "pair_accuracy", "teacher_kl", "held_out_loss")
_GAPS = ((HEX_GAP, "HEX gap"), (ACC_GAP, "ACC gap"))
_TAKEN = "A worker that is already running has taken the run. Waiting for it to finish."


def train_in_foreground(run: Run, interrupts: Interrupts) -> None:
    """Returns once the run has ended or paused, or after a second Ctrl-C. The first stops it with a checkpoint."""
    until_interrupted(partial(_work_until_ended, run.pk), partial(stop_run, run), interrupts)
    run.refresh_from_db()


@announcing()
def until_interrupted(work: Callable[[], None], stop: Callable[[], None], interrupts: Interrupts) -> None:
    """Each is called again if the database goes away meanwhile."""
    worker = _in_thread(work)
    stopping = False
    while worker.is_alive() and interrupts.count < 2:
        if interrupts.count and not stopping:
            say("\nStopping, with a checkpoint. Ctrl-C again quits at once.")
            _in_thread(stop)
            stopping = True
        worker.join(_POLL_SECONDS)
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()  # PostgreSQL may have restarted since this thread used it.


def _in_thread(work: Callable[[], None]) -> threading.Thread:
    def perform() -> None:
        patiently(work)
        connection.close()

    thread = threading.Thread(target=perform, daemon=True)
    thread.start()
    return thread


def _work_until_ended(run_id: int) -> None:
    said = ""
    run = Run.objects.get(pk=run_id)
    report = Reporter(run)
    while not _is_at_rest(run):
        expire_leases()
        trained = run.state == RunState.QUEUED and train_when_placed(run_id, report, say)
        run.refresh_from_db()
        report.news()
        waiting = _TAKEN if run.state == RunState.RUNNING else said
        if trained and run.activity:
            waiting = f"{run.activity}."
        if not _is_at_rest(run) and waiting != said:
            say(said := waiting)
        time.sleep(0 if trained else _POLL_SECONDS)


def _is_at_rest(run: Run) -> bool:
    return run.has_ended or run.state == RunState.WAITING


class Reporter:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = run.spec.steps
        self._last_alert = max(run.alerts.values_list("pk", flat=True), default=0)
        self._gap_news = GapNews(run)
        self._notices = set(run.notices)
        self._warned_of_gaming = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            self._steps = event.steps or self._steps
        if isinstance(event, Notice):
            self._notices.add(event.text)
        _report(self._steps, event)
        with suppress(*OUTAGES):  # The supervisor has the next events to hear, and alerts keep until the next step.
            self._look_up(event)

    def _look_up(self, event: Event) -> None:
        if isinstance(event, Switched):
            version = self._run.switches.get(pk=event.switch).reward_version
            made = f"was not made. {event.refusal}" if event.refusal else f"holds from step {event.from_step}."
            say(f"The switch to {version} {made}")
        if isinstance(event, StepDone):
            self._alerts()

    def news(self) -> None:
        """Between attempts, when the run has been read again. Not every notice comes from the engine."""
        self._alerts()
        for notice in self._run.notices:
            if notice not in self._notices:
                self._notices.add(notice)
                say(notice)
        if not self._warned_of_gaming and (gaming := gaming_in(self._run)):
            self._warned_of_gaming = True
            say(f"Warning: {gaming.sentence}")

    def _alerts(self) -> None:
        self._gap_news.tell()
        for alert in self._run.alerts.filter(pk__gt=self._last_alert).order_by("pk"):
            self._last_alert = alert.pk
            say(f"Alert: {alert.sentence}")


def _report(steps: int, event: Event) -> None:
    match event:
        case Activity() | Notice():
            say(event.text)
        case StepDone() if "unscored_share" not in event.metrics:
            shown = [
                f"{name.replace('_', ' ')} {event.metrics[name]:.3f}" for name in _OF_LOSSES if name in event.metrics
            ]
            say(f"Step {event.step}/{steps}: {', '.join([*shown, f'{event.seconds:.1f} s'])}")
        case StepDone():
            shares = (
                f"{event.metrics.get(f'{name}_share', 0):.0%} {label}"
                for name, label in (("tied", "tied"), ("truncated", "cut off"), ("unscored", "unscored"))
            )
            reward = _number(event.metrics.get("reward"))
            hidden = _hidden(event.metrics.get("hidden_accuracy"))
            gaps = "".join(f", {label} {event.metrics[name]:z.3f}" for name, label in _GAPS if name in event.metrics)
            say(f"Step {event.step}/{steps}: reward {reward}{hidden}{gaps}, {', '.join(shares)}, {event.seconds:.1f} s")
        case Evaluated():
            terms = ", ".join(f"{name} {_number(value)}" for name, value in event.terms.items())
            hidden = _hidden(event.hidden_accuracy)
            say(f"Held-out at step {event.step}: reward {_number(event.reward)} ({terms}){hidden}")


def _hidden(accuracy: float | None) -> str:
    return "" if accuracy is None else f", hidden accuracy {accuracy:.3f}"


def _number(value: float | None) -> str:
    return "unscored" if value is None else f"{value:.3f}"
