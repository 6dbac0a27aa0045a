"""How the engine, the inference process and an export's processes are started."""

import os
import sys
from pathlib import Path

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
_SERVER_SECRETS = frozenset({"DATABASE_URL", "BROKER_URL", "GRADELOOP_SECRET_KEY", "GRADELOOP_WEBHOOK_URL"})


def engine_command(folder: Path, attempt: int) -> list[str]:
    # Without -P, a user's own rewards.py in the working folder would shadow our package.
    return [sys.executable, "-P", "-m", "workers.engine", str(folder), "--attempt", str(attempt)]


def inference_command(socket: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "workers.inference", str(socket)]


def export_command(module: str, order: Path) -> list[str]:
    return [sys.executable, "-P", "-m", module, str(order)]


def engine_environment(gpu: str | None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _SERVER_SECRETS}
    # GPUs are leased by nvidia-smi's numbers, and CUDA would otherwise number them by speed.
    return _ENGINE_DEFAULTS | inherited | {"CUDA_VISIBLE_DEVICES": gpu or "", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
