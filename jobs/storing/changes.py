"""Finds what an attempt has written since it last looked, and holds it still while the engine goes on."""

import gzip
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from webapp.actions.stored_checkpoints import EngineChoice
from webapp.artefacts.index import Stamp, local_files, stamp_of, stamps_under
from workers.folder import RunFolder

# Every attempt writes the examples afresh, and the database has the pins, the holds and the events.
_OF_THIS_HOST = (
    "train.jsonl",
    "held_out.jsonl",
    "pins",
    "holds",
    "discarded",
    "adopting",
    "scratch",
    "mirror.jsonl",
    "*.lock",
    "*.draft",
)
_EVENTS = "events.jsonl"


class MovedOn(Exception):
    """The engine saved or pruned a checkpoint meanwhile."""


@dataclass
class Changed:
    choice: EngineChoice
    sources: dict[Path, Path] = field(default_factory=dict)
    stamps: dict[Path, Stamp] = field(default_factory=dict)
    saved: list[int] = field(default_factory=list)  # The steps of the checkpoints that are among them.
    events: int = 0  # How many the engine had reported by then.


class Changes:
    def __init__(self, path: Path, attempt: int) -> None:
        self._folder = RunFolder(path)
        self._attempt = attempt
        self._stored = stamps_under(path)
        self._events = self._events_bytes = 0

    def take(self, into: Path) -> Changed:
        """Checkpoints come first, so that whatever they speak of is taken too."""
        folder = self._folder
        changed = Changed(EngineChoice(folder.checkpoint_steps(), folder.best_steps()))
        try:
            for step in changed.choice.kept:
                if sum(self._hold(file, into, changed) for file in local_files(folder.checkpoint_path(step))):
                    changed.saved.append(step)
        except FileNotFoundError:
            raise MovedOn from None
        if folder.checkpoint_steps() != changed.choice.kept:
            raise MovedOn
        others = (entry for entry in folder.path.iterdir() if entry.name not in ("checkpoints", "attempts"))
        for entry in (*others, folder.attempt_path(self._attempt)):
            for file in lasting_files(entry):
                if file.name != _EVENTS:
                    self._hold(file, into, changed)
        changed.events = self._count_events()
        return changed

    def note_stored(self, changed: Changed) -> None:
        self._stored |= changed.stamps

    def _hold(self, file: Path, into: Path, changed: Changed) -> bool:
        stamp, held = stamp_of(file), into / str(len(changed.sources))
        if stamp is None or stamp == self._stored.get(file) or file.suffix == ".draft":
            return False
        if file.relative_to(self._folder.path).parts[0] in ("checkpoints", "model", "damaged"):
            _link(file, held)  # These are never changed in place.
        else:
            shutil.copyfile(file, held)
            if file.suffix == ".gz" and not _is_whole_gzip(held):
                held.unlink()
                return False
            os.utime(held, ns=(stamp[1], stamp[1]))
        changed.sources[file], changed.stamps[file] = held, stamp
        return True

    def _count_events(self) -> int:
        if (path := self._folder.events(self._attempt).path).exists():
            with path.open("rb") as file:
                file.seek(self._events_bytes)
                while (line := file.readline()).endswith(b"\n"):
                    self._events, self._events_bytes = self._events + 1, self._events_bytes + len(line)
        return self._events


def lasting_files(path: Path) -> Iterator[Path]:
    """Those under a run's folder that another host could need."""
    if any(fnmatch(path.name, pattern) for pattern in _OF_THIS_HOST):
        return
    if path.is_dir():
        for entry in path.iterdir():
            yield from lasting_files(entry)
    elif path.is_file():
        yield path


def _link(file: Path, held: Path) -> None:
    try:
        held.hardlink_to(file)
    except OSError:  # `runs` has been moved to another disk.
        shutil.copy2(file, held)


def _is_whole_gzip(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.seek(0, os.SEEK_END) >= 0 and path.stat().st_size > 0
    except (EOFError, gzip.BadGzipFile):
        return False
