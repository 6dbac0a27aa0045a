"""What nvidia-smi says of this machine's GPUs."""

import logging
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

logger = logging.getLogger(__name__)

_LISTED = re.compile(r"^\s*(?:GPU \d+:|MIG (?P<profile>\S+)).*\(UUID: (?P<uuid>\S+)\)", re.MULTILINE)


@dataclass(frozen=True)
class Gpu:
    """A whole GPU, or one MIG slice."""

    uuid: str  # The same in every container that can see it.
    index: str
    model: str
    parent: str = ""  # The UUID of the GPU that a slice is cut from.


def installed_gpus() -> list[Gpu]:
    """A GPU that is cut into slices counts only as those, so that no two entries overlap."""
    gpus = []
    whole = [Gpu(uuid, index, ", ".join(model)) for index, uuid, *model in _rows("index,uuid,name")]
    slices = _slices() if whole else {}
    for gpu in whole:
        gpus += [Gpu(uuid, gpu.index, f"MIG {size}", gpu.uuid) for uuid, size in slices.get(gpu.uuid, [])] or [gpu]
    return gpus


def gpus_named(entries: str, installed: Sequence[Gpu]) -> list[Gpu]:
    """Reads a list as CUDA reads CUDA_VISIBLE_DEVICES: a UUID may be cut short, and a bad entry ends the list."""
    found: list[Gpu] = []
    for entry in (entry.strip() for entry in entries.split(",")):
        named = [gpu for gpu in installed if entry == gpu.index] or _with_uuid(entry, installed)
        if not named:
            if installed and entry not in ("", "-1"):
                logger.warning("“%s” does not name one GPU here, so it and those after it are not used.", entry)
            break
        found += [gpu for gpu in named if gpu not in found]
    return found


def gpu_memory() -> dict[str, tuple[int, int]]:
    """The total and free bytes of each GPU that will say. A MIG slice will not."""
    return {
        uuid: (int(sizes[0]) * 2**20, int(sizes[1]) * 2**20)
        for uuid, *sizes in _rows("uuid,memory.total,memory.free")
        if len(sizes) == 2 and all(map(str.isdecimal, sizes))
    }


def _with_uuid(start: str, installed: Sequence[Gpu]) -> list[Gpu]:
    if not start.startswith(("GPU-", "MIG-")):
        return []
    matches = {uuid for gpu in installed for uuid in (gpu.uuid, gpu.parent) if uuid.startswith(start)}
    return [gpu for gpu in installed if matches & {gpu.uuid, gpu.parent}] if len(matches) == 1 else []


def _slices() -> dict[str, list[tuple[str, str]]]:
    slices: dict[str, list[tuple[str, str]]] = {}
    parent = ""
    for line in _LISTED.finditer(_nvidia_smi("-L")):
        if line["profile"]:
            slices.setdefault(parent, []).append((line["uuid"], line["profile"]))
        else:
            parent = line["uuid"]
    return slices


def _rows(properties: str) -> list[list[str]]:
    lines = _nvidia_smi(f"--query-gpu={properties}", "--format=csv,noheader,nounits").splitlines()
    return [[cell.strip() for cell in line.split(",")] for line in lines if "," in line]


def _nvidia_smi(*options: str) -> str:
    try:
        return subprocess.run(["nvidia-smi", *options], capture_output=True, text=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
