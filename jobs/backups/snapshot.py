"""Holds the home's files still, as hard links, so that runs can go on while a backup is written."""

import fcntl
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rewards.judges.cache import JUDGE_CACHE
from rewards.refusals import Refusal
from webapp.artefacts.cache import TRANSIT
from workers.folder import RunFolder

WORKING_FOLDER = ".backup"
TRIES = 5
# The database is stored as rows, and the rest lasts only while a process does.
_LEFT_OUT = (
    WORKING_FOLDER,
    "gradeloop.sqlite3*",
    f"{JUDGE_CACHE}*",
    "*.lock",
    "broker",
    TRANSIT,
    "removals-seen.*",
    "lost+found",
    "runs/*/*.lock",
    "runs/*/discarded",
    "runs/*/attempts/*/scratch",
)


class MovedOn(Exception):
    """A run changed between two looks at it, in a way that a crash could not have left it."""


@dataclass
class Snapshot:
    folder: Path
    files: dict[str, tuple[Path, int]] = field(default_factory=dict)  # Where to read each, and how much of it.
    symbolic_links: dict[str, Path] = field(default_factory=dict)

    def hold(self, home: Path, path: Path) -> None:
        name, held = path.relative_to(home).as_posix(), self.folder / uuid.uuid4().hex
        with suppress(FileNotFoundError):  # A draft that has been renamed, or what a newer checkpoint replaced.
            if path.is_symlink():
                self.symbolic_links[name] = path.readlink()
                return
            try:
                held.hardlink_to(path)
            except OSError:  # It is on another disk, and a copy might not fit on this one.
                held = path
            self.files[name] = held, held.stat().st_size


@contextmanager
def working_folder(home: Path) -> Iterator[Path]:
    """For one backup or restore at a time. What a killed one left is cleared away."""
    folder = home / WORKING_FOLDER
    with (home / "backup.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another backup or restore of {home} is under way, or a purge.") from None
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def files_in(home: Path, folder: Path) -> Iterator[Path]:
    """All that a backup takes. Symbolic links are not followed."""
    try:
        entries = sorted(folder.iterdir())
    except FileNotFoundError:
        return
    for path in entries:
        name = Path("/", path.relative_to(home))
        if any(name.match(f"/{pattern}") for pattern in _LEFT_OUT):
            continue
        # An operator may have moved one of the home's own folders to another disk.
        if path.is_dir() and (folder == home or not path.is_symlink()):
            yield from files_in(home, path)
        elif path.is_symlink() or path.is_file():
            yield path


def take_snapshot(home: Path, folder: Path, attempts: dict[uuid.UUID, int]) -> Snapshot:
    """`attempts` is each run's last, by the database as it was frozen just before."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    snapshot = Snapshot(folder)
    runs = {home / "runs" / key.hex: attempt for key, attempt in attempts.items()}
    for path, attempt in runs.items():
        _hold_run(snapshot, home, RunFolder(path), attempt)
    for path in files_in(home, home):
        if not path.is_relative_to(home / "runs"):
            snapshot.hold(home, path)
    return snapshot


def add_judge_cache(snapshot: Snapshot, home: Path) -> None:
    """It is only a cache, so one that is damaged is left out."""
    source, copy = home / JUDGE_CACHE, snapshot.folder / JUDGE_CACHE
    if source.is_file():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(source, timeout=20)) as cache:
            cache.execute("VACUUM INTO ?", [os.fspath(copy)])
            snapshot.files[JUDGE_CACHE] = copy, copy.stat().st_size


def _hold_run(snapshot: Snapshot, home: Path, run: RunFolder, attempt: int) -> None:
    """As a crash might have left it: its events reach its checkpoints, and name none that is missing."""
    for _ in range(TRIES):
        held, checkpoints = Snapshot(snapshot.folder), run.checkpoint_steps()
        for path in files_in(home, run.path):
            held.hold(home, path)
        if run.last_attempt() > attempt:
            break
        if run.checkpoint_steps() == checkpoints:
            snapshot.files |= held.files
            snapshot.symbolic_links |= held.symbolic_links
            return
    raise MovedOn
