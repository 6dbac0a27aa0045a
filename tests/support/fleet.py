"""Workers that exist only as their reports."""

from datetime import timedelta

from django.utils import timezone

from webapp.actions.attempts import claim_placed
from webapp.actions.workers import report_worker
from webapp.models import DeviceReport, Worker
from webapp.queries.run_queue import run_queue


def gpu(name, kind="gpu", filled=False):
    return DeviceReport(name, f"Device {name}", kind, 80 * 2**30, (4 if filled else 79) * 2**30, filled)


def worker(name, *devices, host="here", **report):
    report_worker(name, host, [gpu(each) if isinstance(each, str) else each for each in devices], **report)
    Worker.objects.filter(name=name).update(silent_from=timezone.now() + timedelta(hours=1))  # It has no heartbeat.


def start_next(name):
    """Claims the first run that the worker is to lead."""
    for place in run_queue(name):
        if place.placement and place.placement.leader.name == name:
            return claim_placed(place.run.pk, place.placement, port=1)
    return None
