"""Measures what is on the disk. A worker surveys all of it, and the Storage page shows the last survey."""

import heapq
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rewards.judges.cache import JUDGE_CACHE

LISTED = 25
PARTS_OF_A_RUN = {"checkpoints": "checkpoints", "model": "checkpoints", "trace": "traces"}
FOLDERS = {"datasets": "Datasets", "exports": "Exports", "models": "Models", "uploads": "Uploads"}


class SurveyRequest(BaseModel):
    kind: Literal["survey_disk"] = "survey_disk"


class RunUse(BaseModel):
    checkpoints: int = 0
    traces: int = 0
    exports: int = 0
    other: int = 0

    @property
    def total(self) -> int:
        return self.checkpoints + self.traces + self.exports + self.other


class Survey(BaseModel):
    """In bytes. In `areas`, a file with several names counts once."""

    taken_at: datetime
    areas: list[tuple[str, int]]
    caches: list[tuple[str, str, int]]  # What it is, where, and its size.
    runs: list[tuple[str, RunUse]]  # The largest, by the names of their folders.
    datasets: list[tuple[str, int]]


def run_use(folder: Path) -> RunUse:
    """Without its exports, and without its examples, which are the dataset's own files under another name."""
    sizes: Counter[str] = Counter()
    for part in _entries(folder):
        if part.name not in ("train.jsonl", "held_out.jsonl"):
            sizes[PARTS_OF_A_RUN.get(part.name, "other")] += size_of(part)
    return RunUse(**sizes)


def survey_disk(home: Path, exported: Mapping[str, int], report: Callable[[str, float | None], None]) -> Survey:
    """`exported` is the size of each run's exports, which lie outside its folder."""
    seen: set[tuple[int, int]] = set()
    areas: Counter[str] = Counter()
    report("Measuring datasets", None)
    datasets = {folder.name: size_of(folder, seen) for folder in _entries(home / "datasets")}
    areas["Datasets"] = sum(datasets.values())

    runs, folders = [], _entries(home / "runs")
    for done, folder in enumerate(folders):
        report("Measuring runs", done / len(folders))
        runs.append((folder.name, run_use(folder).model_copy(update={"exports": exported.get(folder.name, 0)})))
        for part in _entries(folder):
            areas[PARTS_OF_A_RUN.get(part.name, "logs and events").capitalize()] += size_of(part, seen)

    report("Measuring caches", None)
    for entry in _entries(home):
        if not (entry.name.startswith("judge-cache") or entry.name in ("datasets", "runs")):
            other = "Database" if entry.name.startswith("gradeloop.sqlite3") else "Other"
            areas[FOLDERS.get(entry.name, other)] += size_of(entry, seen)
    return Survey(
        taken_at=datetime.now(UTC),
        areas=[(name, size) for name, size in areas.most_common() if size],
        caches=caches_in(home, seen),
        runs=heapq.nlargest(LISTED, runs, key=lambda run: run[1].total),
        datasets=Counter(datasets).most_common(LISTED),
    )


def caches_in(home: Path, seen: set[tuple[int, int]]) -> list[tuple[str, str, int]]:
    from huggingface_hub.constants import HF_HUB_CACHE

    return [
        ("Models from Hugging Face", HF_HUB_CACHE, size_of(Path(HF_HUB_CACHE), seen)),
        ("Judges' replies", str(home / JUDGE_CACHE), sum(map(size_of, home.glob("judge-cache*")))),
    ]


def size_of(path: Path, seen: set[tuple[int, int]] | None = None) -> int:
    """Links to other places are not followed. Files in `seen` are left out, and the rest are added to it."""
    total = 0
    for file in _files(path):
        try:
            status = os.lstat(file)
        except OSError:  # Pruned meanwhile.
            continue
        if seen is not None and status.st_nlink > 1:
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
        total += status.st_size
    return total


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, _, names in os.walk(path):
        yield from (Path(folder, name) for name in names)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("*"))
