"""Matches queued runs with this machine's free devices."""

import threading

from jobs.devices import local_devices, worker_name
from jobs.ingest import Listener
from jobs.summaries import store_summaries
from jobs.supervisor import Supervisor
from webapp.actions.advancing import advance
from webapp.actions.attempts import claim_run
from webapp.models import Stage


def train_next(shutting_down: threading.Event, run_id: int | None = None, listener: Listener | None = None) -> bool:
    """Claim the next run, or the one named, and see its attempt to the end. Returns whether there was one to claim."""
    for device in local_devices():
        if shutting_down.is_set():
            break
        if attempt := claim_run(worker_name(), device.name, run_id):
            Supervisor(attempt, device, shutting_down, listener).supervise()
            for stage in Stage.objects.filter(run=attempt.run_id):
                advance(stage.pipeline_id)
            store_summaries(attempt.run_id)
            return True
    return False
