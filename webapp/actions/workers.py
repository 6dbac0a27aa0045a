"""What workers report of themselves."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now

from webapp.models import DeviceReport, Follower, Worker

_SILENT_FOR_AT_MOST = timedelta(hours=1)


def report_worker(
    name: str,
    host: str,
    devices: Sequence[DeviceReport],
    address: str = "",
    only_run_id: int | None = None,
    *,
    leaving: bool = False,
) -> None:
    report = {
        "host": host,
        "address": address,
        "reported": [asdict(device) for device in devices],
        "only_run_id": only_run_id,
        "leaving": leaving,
        "heard_at": Now(),
        "silent_from": Now() + timedelta(seconds=settings.ENV.lease_seconds),
    }
    if not Worker.objects.filter(name=name).update(**report):
        Worker.objects.create(name=name, **report)


def sign_off_worker(name: str) -> None:
    Worker.objects.filter(name=name).delete()
    # It may have been given a node in its last moment, for which the leader should not wait.
    Follower.objects.filter(worker=name, ended=False).update(leaving=True)


def mark_silent(name: str) -> None:
    """Until its next heartbeat. One that has let a lease lapse must not be given the run's next attempt."""
    Worker.objects.filter(name=name, silent_from__gt=Now()).update(silent_from=Now())


def forget_silent_workers() -> None:
    long_gone = Worker.objects.filter(silent_from__lt=Now() - _SILENT_FOR_AT_MOST)
    if long_gone.exists():  # On SQLite, even an empty DELETE would queue for the lock.
        long_gone.delete()
