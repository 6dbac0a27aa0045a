"""The home as a cache: what may be overwritten in it, and what dropped."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from webapp.artefacts.index import is_current, local_files, path_of, versions_under
from webapp.models.stored_files import StoredState
from workers.homes import CACHE_LOCK

TRANSIT = ".transit"
_TRAINING_LOCK = "training.lock"
_TRANSIT_LOCK = "in-use.lock"
_LOCKED_WITHIN_SECONDS = 60


@contextmanager
def changing_the_cache() -> Iterator[None]:
    """Several processes may have one home. None talks to the store under this lock."""
    with (settings.ENV.folder(".") / CACHE_LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def training_in(folder: Path) -> Iterator[None]:
    """Meanwhile this copy of a run's folder is ahead of the store, and a fetch only adds to it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _TRAINING_LOCK).open("a") as lock:
        with changing_the_cache():
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def is_being_written(path: Path) -> bool:
    runs = settings.ENV.home / "runs"
    return path.is_relative_to(runs) and _is_locked(runs / path.relative_to(runs).parts[0] / _TRAINING_LOCK)


@contextmanager
def transit_folder() -> Iterator[Path]:
    """For files on their way in or out. It is on the home's disk, so that they can be linked and renamed."""
    with (
        tempfile.TemporaryDirectory(dir=settings.ENV.folder(TRANSIT), ignore_cleanup_errors=True) as name,
        Path(name, _TRANSIT_LOCK).open("a") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield Path(name)


def clear_abandoned_transit() -> None:
    for folder in settings.ENV.folder(TRANSIT).iterdir():
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > _LOCKED_WITHIN_SECONDS and not _is_locked(folder / _TRANSIT_LOCK):
                shutil.rmtree(folder, ignore_errors=True)


def drop_unstored(path: Path, spare: Callable[[Path], bool] = lambda _: False) -> None:
    """Deletes this home's files under `path`, but for those that the store has or is being sent."""
    wanted = versions_under(path).filter(state__in=[StoredState.WHOLE, StoredState.SENDING])
    kept = {path_of(file) for file in wanted if is_current(file)}
    for file in local_files(path):
        if file not in kept and not spare(file):
            file.unlink(missing_ok=True)
    for folder, _, _ in os.walk(path, topdown=False):
        if not spare(Path(folder)):
            with suppress(OSError):  # It is not empty.
                Path(folder).rmdir()


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
