"""Puts files in place so that a power cut leaves each whole or absent, and cannot undo what has been reported."""

import errno
import os
from collections.abc import Collection
from pathlib import Path


def flush_draft(draft: Path) -> None:
    """A file, or a folder with all that it holds. It may be slow, so it is apart from the move."""
    for path in (*draft.rglob("*"), draft):
        _flush(path)


def move_into_place(flushed: Path, target: Path) -> None:
    flushed.replace(target)
    flush_name(target)


def flush_name(target: Path) -> None:
    # A name lasts only once its folder is flushed, and that folder may be new itself.
    for folder in target.absolute().parents[:2]:
        _flush(folder)


def flush_in_place(root: Path, paths: Collection[Path]) -> None:
    """Files below the root, and then each folder that leads to one. A link is only a name in its folder."""
    folders = {folder for path in paths for folder in path.parents if folder.is_relative_to(root)}
    for path in (*(path for path in paths if not path.is_symlink()), *folders):
        _flush(path)


def _flush(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some network file systems flush no folders, and one that can be written to need not be readable.
        if not (path.is_dir() and error.errno in (errno.EINVAL, errno.ENOTSUP, errno.EACCES)):
            raise
