"""How the engine, the inference process and an export's processes are started."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from rewards.credentials import SERVER_SECRETS

_ENGINE_DEFAULTS = {
    # glibc would hand each large tensor back to the kernel and fault it in again on the next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_TOP_PAD_": str(2**28),
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "PYTHONUNBUFFERED": "1",
}
SERVER_GPUS = "GRADELOOP_VLLM_SERVER_GPUS"


@dataclass(frozen=True)
class Node:
    """One worker's part in an attempt on several devices. Node 0 leads, and the others find it at its address."""

    number: int
    count: int
    processes: int  # One for each of its training devices.
    address: str
    port: int


def engine_command(folder: Path, attempt: int, node: Node | None = None) -> list[str]:
    # Without -P, a user's own rewards.py in the working folder would shadow our package.
    engine = [sys.executable, "-P", "-m", "workers.engine", str(folder), "--attempt", str(attempt)]
    if node is None:
        return engine
    place = [f"--nnodes={node.count}", f"--node-rank={node.number}", f"--nproc-per-node={node.processes}"]
    meeting = [f"--master-addr={node.address}", f"--master-port={node.port}"]
    return [sys.executable, "-P", "-m", "torch.distributed.run", *place, *meeting, "--no-python", *engine]


def inference_command(socket: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "workers.inference", str(socket)]


def export_command(module: str, order: Path) -> list[str]:
    return [sys.executable, "-P", "-m", module, str(order)]


def engine_environment(gpu: str | None, server_gpus: str = "") -> dict[str, str]:
    """Each is a list for CUDA_VISIBLE_DEVICES: the GPUs that train, and those of the run's own vLLM server."""
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in SERVER_SECRETS}
    # GPUs are leased by nvidia-smi's numbers, and CUDA would otherwise number them by speed.
    leased = {"CUDA_VISIBLE_DEVICES": gpu or "", "CUDA_DEVICE_ORDER": "PCI_BUS_ID", SERVER_GPUS: server_gpus}
    return _ENGINE_DEFAULTS | inherited | leased
