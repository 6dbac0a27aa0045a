"""Recognises a full disk, which each library reports in a way of its own."""

import errno
import shutil
from pathlib import Path

from workers.failure import RunFailure

_PHRASES = ("no space left on device", "disk quota exceeded", "database or disk is full")
_NEXT_TO_NOTHING_BYTES = 2**20


def disk_is_full() -> RunFailure:
    return RunFailure("The disk is full.", "Free some space, then resume.")


def says_disk_is_full(error: BaseException) -> bool:
    text = str(error).lower()
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or any(each in text for each in _PHRASES)


def has_no_room(folder: Path) -> bool:
    """For a failure that names no cause: torch only says that a write failed, and a crash says nothing."""
    try:
        return shutil.disk_usage(folder).free < _NEXT_TO_NOTHING_BYTES
    except OSError:
        return False
