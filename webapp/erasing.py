"""Every file that a purge or retention deletes or rewrites goes through here, and so reaches the artefact store too.

Doing any of it twice is harmless.
"""

import gzip
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from webapp import artefacts
from webapp.artefacts.index import local_files, name_of
from webapp.models.stored_files import Removal
from workers.durable import flush_draft, move_into_place


def files_of(folder: Path) -> list[Path]:
    """Whether this home has them or the store does."""
    return sorted({*artefacts.files_under(folder), *local_files(folder)})


def entries_of(folder: Path) -> set[Path]:
    """Its own files and folders, whether this home has them or the store does."""
    stored = artefacts.files_under(folder) if artefacts.has_store() else ()
    return {*folder.iterdir(), *(folder / file.relative_to(folder).parts[0] for file in stored)}


def erase(path: Path) -> None:
    """A file, or a folder with all that it holds. One that cannot be deleted is an error."""
    if artefacts.exists(path):
        artefacts.remove(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def erase_in_other_homes(path: Path) -> None:
    """With a store, each home has files of its own, which no other can read. All of those under `path` go."""
    if artefacts.has_store():
        Removal.objects.create(name=name_of(path))


def lines_of(path: Path) -> Iterator[bytes]:
    with gzip.open(artefacts.fetch(path)) if path.suffix == ".gz" else artefacts.fetch(path).open("rb") as file:
        yield from file


def rewrite(path: Path, lines: Iterable[bytes]) -> None:
    """Whole or not at all. `lines` may be read from the file itself."""
    draft = path.with_name(f"{path.name}.draft")
    draft.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(draft, "wb", compresslevel=1) if path.suffix == ".gz" else draft.open("wb") as file:
        file.writelines(lines)
    flush_draft(draft)
    move_into_place(draft, path)
    if artefacts.exists(path):
        artefacts.rewrite(path)
