"""The workers as they last reported themselves, and what each is doing."""

from dataclasses import dataclass

from django.db.models import Q
from django.db.models.functions import Now

from webapp.models import Attempt, DeviceLease, DeviceReport, Run, Worker


@dataclass(frozen=True)
class DeviceUse:
    device: DeviceReport
    lease: DeviceLease | None
    seen_by_others: bool

    @property
    def run(self) -> Run | None:
        return self.lease.attempt.run if self.lease else None

    @property
    def is_filled(self) -> bool:
        return self.device.filled and self.lease is None


@dataclass(frozen=True)
class WorkerUse:
    worker: Worker
    is_silent: bool
    devices: list[DeviceUse]
    runs_without_devices: list[Run]

    @property
    def state(self) -> str:
        return "silent" if self.is_silent else "leaving" if self.worker.leaving else "ready"


def worker_uses() -> list[WorkerUse]:
    """Silent ones last."""
    workers = list(Worker.objects.annotate(is_silent=Q(silent_from__lte=Now())).order_by("is_silent", "name"))
    leases = {lease.device: lease for lease in DeviceLease.objects.select_related("attempt__run", "follower")}
    deviceless = list(Attempt.objects.filter(ended_at=None, devices=None).select_related("run"))
    seen_by: dict[str, set[str]] = {}
    for worker in workers:
        for device in () if worker.is_silent else worker.devices:
            seen_by.setdefault(device.name, set()).add(worker.name)
    return [
        WorkerUse(
            worker,
            worker.is_silent,
            [
                DeviceUse(device, leases.get(device.name), bool(seen_by.get(device.name, set()) - {worker.name}))
                for device in worker.devices
            ],
            [attempt.run for attempt in deviceless if attempt.worker == worker.name],
        )
        for worker in workers
    ]
