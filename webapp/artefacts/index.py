"""Which files the store holds. The database says, so that asking costs no request and works while the store is down."""

import os
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db.models import Q, QuerySet

from webapp.artefacts.store import has_store
from webapp.models.stored_files import StoredFile, StoredState

Stamp = tuple[int, int]


def name_of(path: Path) -> str:
    return path.relative_to(settings.ENV.home).as_posix()


def path_of(file: StoredFile) -> Path:
    return settings.ENV.home / file.name


def versions_under(path: Path) -> QuerySet[StoredFile]:
    name = name_of(path)
    return StoredFile.objects.filter(Q(name=name) | Q(name__startswith=f"{name}/"))


def whole_under(path: Path) -> QuerySet[StoredFile]:
    return versions_under(path).filter(state=StoredState.WHOLE)


def stamps_under(path: Path) -> dict[Path, Stamp]:
    return {path_of(file): (file.size, file.modified_ns) for file in whole_under(path)}


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_size, status.st_mtime_ns


def is_current(file: StoredFile) -> bool:
    """Whether this home's copy is that version."""
    return stamp_of(path_of(file)) == (file.size, file.modified_ns)


def exists(path: Path) -> bool:
    """In the store or, where there is none, in the home."""
    return whole_under(path).exists() if has_store() else path.exists()


def files_under(path: Path) -> list[Path]:
    """In the store or, where there is none, in the home."""
    return sorted(stamps_under(path) if has_store() else local_files(path))


def local_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in os.walk(path):
        yield from (Path(folder, name) for name in names)
