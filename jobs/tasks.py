"""What a Celery worker runs. Start one with `gradeloop worker`."""

import threading
from typing import Any

from celery.signals import worker_ready, worker_shutting_down

from jobs.announcing import announce_until
from jobs.audits import check_audits_until
from jobs.dispatch import train_next
from jobs.errands import run_errands
from jobs.reconciler import reconcile_until
from webapp.celery import RUN_ERRANDS, TRAIN_QUEUED_RUNS, app

# The worker's pool is threads, so its tasks can see this and save their runs before it exits.
_shutting_down = threading.Event()


@app.task(name=TRAIN_QUEUED_RUNS)
def train_queued_runs() -> None:
    while train_next(_shutting_down):
        pass


@app.task(name=RUN_ERRANDS)
def run_queued_errands() -> None:
    run_errands(_shutting_down)


@worker_ready.connect
def _start_watchers(**_: Any) -> None:
    threading.Thread(target=reconcile_until, args=[_shutting_down], name="reconciler", daemon=True).start()
    threading.Thread(target=check_audits_until, args=[_shutting_down], name="audits", daemon=True).start()
    threading.Thread(target=announce_until, args=[_shutting_down], name="announcements", daemon=True).start()


@worker_shutting_down.connect
def _begin_shutdown(**_: Any) -> None:
    _shutting_down.set()
