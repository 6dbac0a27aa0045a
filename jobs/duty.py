"""While a process is on duty, its heartbeat tells the others what devices it has and how to reach it."""

import logging
import secrets
import socket
import threading
from functools import cached_property
from typing import Self

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from jobs.devices import Device, local_devices, worker_name
from jobs.gpus import gpu_memory
from webapp.actions.followers import nodes_given_to
from webapp.actions.workers import report_worker, sign_off_worker
from webapp.models import DeviceLease, DeviceReport
from webapp.models.workers import DeviceKind
from webapp.queries.probes import Probe
from webapp.queries.run_queue import queued_runs

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 2
# A worker's only GPU often drives a desktop too, and there is no emptier one to wait for.
_FREE_SHARE, _FREE_SHARE_OF_A_LONE_GPU = 0.8, 0.5


class Duty:
    def __init__(self, shutting_down: threading.Event, only_run_id: int | None = None) -> None:
        # Containers on a host's network share its name, and often a process id.
        self.name = f"{worker_name()}-{secrets.token_hex(2)}"
        self.shutting_down = shutting_down
        self.only_run_id = only_run_id
        self.devices = {device.name: device for device in local_devices()}
        self.filled: set[Device] = set()
        self._over = threading.Event()
        self._reporting = threading.Lock()

    def __enter__(self) -> Self:
        self.try_to_report()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._reporting:
            self._over.set()
        try:
            sign_off_worker(self.name)
        except (DatabaseError, InterfaceError) as error:
            logger.warning("Could not sign off (%s). This worker will show as silent.", error)

    def may_have_work(self) -> bool:
        """Far cheaper than going down the queue. With every device held, only an evaluation could start."""
        is_given_a_node, has_queue, has_evaluation, is_full = self._prospects.look()
        return is_given_a_node or has_evaluation or (has_queue and not is_full)

    @cached_property
    def _prospects(self) -> Probe:
        queued = queued_runs().order_by()
        last_lease = DeviceLease.objects.filter(device__in=self.devices)[len(self.devices) - 1 :]
        return Probe(nodes_given_to(self.name), queued, queued.filter(evaluation__isnull=False), last_lease)

    def report(self) -> None:
        with self._reporting:
            if not self._over.is_set():
                report_worker(
                    self.name,
                    socket.gethostname(),
                    self._measure(),
                    settings.ENV.worker_address,
                    self.only_run_id,
                    leaving=self.shutting_down.is_set(),
                )

    def _measure(self) -> list[DeviceReport]:
        held, of_gpus = set[str](), {}
        if any(device.gpu for device in self.devices.values()):
            # Leases are read on both sides, so that a run which starts or ends meanwhile is not taken for a stranger.
            held, of_gpus = self._held(), gpu_memory()
            held |= self._held()
        if (share := settings.ENV.gpu_free_share) is None:
            share = _FREE_SHARE if len(self.devices) > 1 else _FREE_SHARE_OF_A_LONE_GPU
        reports = []
        for name, device in self.devices.items():
            total, free = device.memory(of_gpus)
            is_low = bool(device.gpu and total and free is not None and free < share * total)
            reports.append(DeviceReport(name, device.label, _kind(device), total, free, is_low and name not in held))
        self.filled = {self.devices[report.name] for report in reports if report.filled}
        return reports

    def _held(self) -> set[str]:
        return set(DeviceLease.objects.filter(device__in=self.devices).values_list("device", flat=True))

    def _beat(self) -> None:
        while not self._over.wait(min(_BEAT_SECONDS, settings.ENV.lease_seconds / 4)):
            self.try_to_report()
        connection.close()

    def try_to_report(self) -> None:
        try:
            self.report()
        except (DatabaseError, InterfaceError) as error:
            logger.warning("Could not report this worker's devices (%s). Trying again.", error)
            connection.close()


def _kind(device: Device) -> DeviceKind:
    return "cpu" if device.gpu is None else "mig" if device.is_slice else "gpu"
