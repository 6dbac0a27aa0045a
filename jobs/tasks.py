"""What a Celery worker runs. Start one with `gradeloop worker`."""

import threading
from typing import Any

from celery.signals import worker_ready, worker_shutdown, worker_shutting_down

from jobs.announcing import announce_until
from jobs.audits import check_audits_until
from jobs.dispatch import Dispatcher
from jobs.duty import Duty
from jobs.errands import run_errands
from jobs.reconciler import reconcile_until
from jobs.retention import apply_retention_until
from jobs.summaries import store_summaries_until
from webapp.artefacts.removal import sweep_until
from webapp.celery import RUN_ERRANDS, TRAIN_QUEUED_RUNS, app

# The worker's pool is threads, so its tasks can see this and save their work before it exits.
_shutting_down = threading.Event()
_dispatcher = Dispatcher(_shutting_down)


def _serve() -> None:
    with Duty(_shutting_down) as duty:
        _dispatcher.serve(duty)


_serving = threading.Thread(target=_serve, name="dispatcher", daemon=True)


@app.task(name=TRAIN_QUEUED_RUNS)
def train_queued_runs() -> None:
    _dispatcher.wake()


@app.task(name=RUN_ERRANDS)
def run_queued_errands() -> None:
    run_errands(_shutting_down)


@worker_ready.connect
def _start_watchers(**_: Any) -> None:
    _serving.start()
    for name, watch in (
        ("reconciler", reconcile_until),
        ("artefacts", sweep_until),
        ("summaries", store_summaries_until),
        ("audits", check_audits_until),
        ("announcements", announce_until),
        ("retention", apply_retention_until),
    ):
        threading.Thread(target=watch, args=[_shutting_down], name=name, daemon=True).start()


@worker_shutting_down.connect
def _begin_shutdown(**_: Any) -> None:
    _shutting_down.set()


@worker_shutdown.connect
def _wait_for_checkpoints(**_: Any) -> None:
    _shutting_down.set()
    if _serving.is_alive():
        _serving.join()
