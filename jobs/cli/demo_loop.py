"""Does for the second sample what a researcher would do in the browser, through the same actions."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection

from jobs import inference, oracle
from jobs.cli.foreground import train_in_foreground
from jobs.cli.interrupts import Interrupts
from jobs.cli.startup import say
from jobs.errands import run_errands
from rewards.refusals import Refusal
from webapp.actions.alerts import check_due_audits
from webapp.actions.queues import add_more, create_queue
from webapp.actions.repairs import start_repair
from webapp.actions.runs import resume_run
from webapp.actions.steering import switch_reward
from webapp.models import Label, Queue, Repair, Run, RunState
from webapp.review.questions import Questions
from webapp.sample.lenient_judge import GUIDELINES

_AUDIT_LABELS, _LABELS_AT_THE_ALERT = 100, 50
_POLL_SECONDS = 0.3


class Loop:
    def __init__(self, run: Run, interrupts: Interrupts, *, with_labels: bool) -> None:
        self._run = run
        self._interrupts = interrupts
        self._queue = self._audit_queue() if with_labels else None
        self._labelling = threading.Lock()
        self._labels_at_repair: int | None = None

    def see_through(self) -> None:
        with self._oracle_at_work():
            train_in_foreground(self._run, self._interrupts)
            while self._queue and self._run.state == RunState.WAITING and not self._interrupts.count:
                self._repair(self._queue)
                resume_run(self._run)
                train_in_foreground(self._run, self._interrupts)

    def result(self) -> dict[str, Any]:
        run = self._run
        judged = {score.step: score.terms["rubric"] for score in run.held_out_scores.all()}
        return {
            "run": run.pk,
            "state": run.state,
            "labelled_by": oracle.RATER,
            "labels": self._labels(),
            "labels_at_repair": self._labels_at_repair,
            "alert_steps": sorted(run.alerts.values_list("last_step", flat=True)),
            "switch_steps": list(run.switches.values_list("from_step", flat=True)),
            **{
                name: {"judge": judged[step], "true_accuracy": oracle.true_accuracy(run, step)}
                for name, step in (("before", 0), ("after", run.step))
            },
        }

    def _audit_queue(self) -> Queue:
        questions = Questions(correctness=True, spans=False)
        settings = {"guidelines": GUIDELINES, "budget": _AUDIT_LABELS, "audit_share": 1.0}
        return create_queue(self._run, "Labelled by a scripted oracle", questions, [], None, **settings)

    def _labels(self) -> int:
        return Label.objects.filter(item__queue__run=self._run).count()

    def _repair(self, queue: Queue) -> None:
        if self._labels_at_repair is None:
            add_more(queue, _LABELS_AT_THE_ALERT)
        with self._labelling:
            oracle.label_open_items(queue)
        self._labels_at_repair = self._labels()
        say(f"Fitting a light reward model to the scripted oracle's {self._labels_at_repair} labels.")
        repair = start_repair(self._run, "learned", None)
        try:
            while (repair := Repair.objects.get(pk=repair.pk)).is_pending:
                run_errands(threading.Event())  # Unless a worker that is running has taken it.
                time.sleep(_POLL_SECONDS)
        finally:
            inference.PROCESS.stop()
        if repair.new_version is None:
            raise Refusal(f"The reward could not be repaired, so run {self._run.pk} is waiting. {repair.failure}")
        switch_reward(self._run, repair.new_version, None)

    @contextmanager
    def _oracle_at_work(self) -> Iterator[None]:
        done = threading.Event()

        def label() -> None:
            while self._queue and not done.wait(_POLL_SECONDS):
                with self._labelling:
                    oracle.label_open_items(self._queue)
                    check_due_audits()  # As a worker would. The checks that follow steps are spaced far apart.
            connection.close()

        thread = threading.Thread(target=label, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
