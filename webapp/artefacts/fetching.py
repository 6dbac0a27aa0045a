"""Brings this home's copy of a file or folder up to date."""

import io
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from rewards.refusals import Refusal
from webapp.artefacts import store
from webapp.artefacts.cache import changing_the_cache, is_being_written, transit_folder
from webapp.artefacts.index import is_current, path_of, whole_under
from webapp.artefacts.transfers import transfer_each
from webapp.models.stored_files import StoredFile, StoredState
from workers.durable import flush_draft


def fetch(path: Path, only: Callable[[Path], bool] = lambda _: True, *, overwrite: bool = False) -> Path:
    """Returns `path`, which is left as it is if the store has nothing there. Raises StoreError.

    `overwrite` is for whoever is about to train the run that it belongs to.
    """
    if not store.has_store():
        return path

    def lacks(file: StoredFile) -> bool:
        copy = path_of(file)
        return only(copy) and not is_current(file) and (overwrite or not (copy.exists() and is_being_written(copy)))

    while wanted := [file for file in whole_under(path) if lacks(file)]:
        try:
            _bring(wanted, lacks)
            break
        except store.Missing:
            if _still_whole(wanted) == wanted:  # Otherwise it was replaced or removed meanwhile.
                raise
    return path


def open_file(path: Path) -> io.BufferedIOBase:
    """For one that is large and read once: it comes straight from the store, unless this home has it."""
    file = whole_under(path).first() if store.has_store() else None
    return store.open_object(file.key) if file and not is_current(file) else path.open("rb")


def download(file: StoredFile, target: Path) -> None:
    store.get(file.key, target)
    if (size := target.stat().st_size) != file.size:
        raise store.StoreError(f"The artefact store gave {size:,} bytes of {file.name}, which has {file.size:,}.")
    os.utime(target, ns=(file.modified_ns, file.modified_ns))
    flush_draft(target)


def require_room(files: list[StoredFile]) -> None:
    home = settings.ENV.folder(".")
    needed, free = sum(file.size for file in files), shutil.disk_usage(home).free
    if needed > free:
        raise Refusal(f"Files from the store need {needed / 1e6:,.0f} MB, and {home} has {free / 1e6:,.0f} MB free.")


def _bring(files: list[StoredFile], lacks: Callable[[StoredFile], bool]) -> None:
    require_room(files)
    with transit_folder() as folder:
        transfer_each(lambda file: download(file, folder / str(file.pk)), files)
        with changing_the_cache():
            # This home may have acted on a removal meanwhile, and would not do so again.
            removed = set(files) - set(_still_whole(files, StoredState.REPLACED))
            for file in files:
                if file not in removed and lacks(file):
                    path_of(file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(folder / str(file.pk), path_of(file))


def _still_whole(files: list[StoredFile], *also: StoredState) -> list[StoredFile]:
    found = StoredFile.objects.filter(state__in=[StoredState.WHOLE, *also]).in_bulk([file.pk for file in files])
    return [file for file in files if file.pk in found]
