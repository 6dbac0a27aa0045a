"""One worker's share of an attempt: its devices, its node, and the process that they make."""

import contextlib
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil
from django.conf import settings

from jobs.devices import Device
from webapp.models import Attempt
from webapp.placement import LOOPBACK
from workers.launching import Node, engine_command, engine_environment

# If this worker freezes, its ranks must be gone before another may take their devices.
_PATIENCE_SHARE_OF_LEASE = 0.9


@dataclass(frozen=True)
class Share:
    training: tuple[Device, ...]
    serving: tuple[Device, ...] = ()
    node: Node | None = None  # None where the attempt is one process.

    def command(self, attempt: Attempt) -> list[str]:
        return engine_command(attempt.run.folder.path, attempt.number, self.node)

    def options(self, folder: Path, log: IO[bytes]) -> dict[str, Any]:
        """For its GuardedProcess."""
        return {
            "patience": _PATIENCE_SHARE_OF_LEASE * settings.ENV.lease_seconds,
            "env": self.environment(),
            "cwd": folder,
            "stdout": log,
            "stderr": subprocess.STDOUT,
        }

    def environment(self) -> dict[str, str]:
        """What the operator has set stands."""
        defaults = {}
        if self.training and (threads := self.training[0].threads):
            defaults["OMP_NUM_THREADS"] = str(threads)
        if self.node:
            # Left alone, ranks would offer each other whatever address the host's name resolves to.
            own_address = LOOPBACK if self.node.address == LOOPBACK else settings.ENV.worker_address
            if interface := _interface_with(own_address):
                defaults |= {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": f"={interface}"}
        return defaults | engine_environment(_listed(self.training), _listed(self.serving))


def free_port() -> int:
    with socket.socket() as probe:  # On every interface, as torchrun will ask for it.
        probe.bind(("", 0))
        return probe.getsockname()[1]


def _listed(devices: tuple[Device, ...]) -> str:
    return ",".join(device.gpu for device in devices if device.gpu)


def _interface_with(address: str) -> str | None:
    with contextlib.suppress(OSError):
        number = socket.gethostbyname(address)
        for interface, addresses in psutil.net_if_addrs().items():
            if any(each.address == number for each in addresses):
                return interface
    return None
