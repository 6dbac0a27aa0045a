"""The devices that this machine can train on, found without loading torch."""

import os
import re
import socket
from dataclasses import dataclass
from functools import cache

import psutil
from django.conf import settings

from jobs.gpus import Gpu, gpu_memory, gpus_named, installed_gpus


@dataclass(frozen=True)
class Device:
    name: str  # Unique across machines.
    gpu: str | None  # Its entry in CUDA_VISIBLE_DEVICES.
    label: str = ""
    threads: int | None = None  # For a part of a CPU.
    serves_inference: bool = False

    @property
    def is_slice(self) -> bool:
        return self.name.startswith("MIG-")

    def memory(self, of_gpus: dict[str, tuple[int, int]]) -> tuple[int | None, int | None]:
        """Total and free bytes, where they are known."""
        if self.gpu is None:
            memory = psutil.virtual_memory()
            return memory.total // settings.ENV.cpu_devices, memory.available // settings.ENV.cpu_devices
        if self.is_slice and (size := re.search(r"\.(\d+)gb", self.label)):
            return int(size[1]) * 10**9, None
        return of_gpus.get(self.name, (None, None))

    def memory_bytes(self) -> int:
        return self.memory(gpu_memory() if self.gpu else {})[0] or 0


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@cache
def local_devices() -> tuple[Device, ...]:
    """Each visible GPU or, with none, the CPU. That is one device unless divided: two runs would slow each other."""
    installed = installed_gpus()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    offered = installed if visible is None else gpus_named(visible, installed)
    for_inference = gpus_named(settings.ENV.inference_gpu, installed)
    has_slices = any(gpu.parent for gpu in installed)  # CUDA's numbers are then not nvidia-smi's.
    gpus = (
        Device(gpu.uuid, gpu.uuid if has_slices else gpu.index, _label(gpu), serves_inference=gpu in for_inference)
        for gpu in sorted(offered, key=for_inference.__contains__)
    )
    return tuple(gpus) or _cpu_devices()


def _label(gpu: Gpu) -> str:
    return f"GPU {gpu.index} · {gpu.model}" if gpu.model else f"GPU {gpu.index}"


def _cpu_devices() -> tuple[Device, ...]:
    host, count = socket.gethostname(), settings.ENV.cpu_devices
    if count == 1:
        return (Device(f"{host}:cpu", None, "CPU"),)
    threads = max(_cores() // count, 1)
    return tuple(
        Device(f"{host}:cpu{number}", None, f"CPU {number} · {threads} thread{'s' * (threads > 1)}", threads)
        for number in settings.ENV.visible_cpu_devices or range(count)
    )


def _cores() -> int:
    """As torch counts them: hyper-threads add nothing to matrix products."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
