"""The store itself, through fsspec. It knows only objects and their keys."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings

from rewards.redaction import redact
from rewards.refusals import Refusal
from webapp.artefacts import s3
from workers.durable import flush_draft

_OPTIONS = {"file": {"auto_mkdir": True}}
_BLOCK_BYTES = 32 << 20


class StoreError(Refusal):
    """The store cannot be used just now. Nothing has been lost, and the same call may work later."""


class Missing(StoreError):
    """The store answers, but has no such object."""


def has_store() -> bool:
    return bool(settings.ENV.artefact_url)


def put(source: Path, key: str) -> None:
    source.stat()  # A file that has gone is no fault of the store's.
    with _using("written to") as (files, root):
        files.put_file(str(source), f"{root}/{key}")
        if "file" in files.protocol:
            flush_draft(Path(root, key))


def get(key: str, target: Path) -> None:
    with _using("read", key) as (files, root):
        files.get_file(f"{root}/{key}", str(target))


def open_object(key: str) -> io.BufferedIOBase:
    with _using("read", key) as (files, root):
        return files.open(f"{root}/{key}", "rb", block_size=_BLOCK_BYTES)


def delete(key: str) -> None:
    with _using("deleted from") as (files, root), suppress(FileNotFoundError):
        files.rm_file(f"{root}/{key}")


def sizes() -> dict[str, int]:
    """Of every object, by its key."""
    with _using("listed") as (files, root):
        return {path.removeprefix(f"{root}/"): found["size"] for path, found in files.find(root, detail=True).items()}


@contextmanager
def _using(done: str, wanted: str = "") -> Iterator[tuple[Any, str]]:
    url = settings.ENV.artefact_url
    try:
        yield _file_system(url)
    except ImportError:
        needed = "Gradeloop's `s3` extra" if url.startswith("s3:") else "the fsspec package that reads such addresses"
        raise StoreError(f"GRADELOOP_ARTEFACT_URL is {url}, which needs {needed}. Install it.") from None
    except Exception as error:  # Each file system has errors of its own.
        if wanted and isinstance(error, FileNotFoundError):
            raise Missing(f"The artefact store {url} lacks {wanted}. Run `gradeloop doctor`.") from None
        cause = redact(" ".join(str(error).split()))[:300].rstrip(".") or type(error).__name__
        raise StoreError(f"The artefact store {url} cannot be {done}: {cause}.") from None


@lru_cache(maxsize=1)
def _file_system(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    scheme = url.partition(":")[0]
    options = s3.options() if scheme == "s3" else _OPTIONS.get(scheme, {})
    files, root = url_to_fs(url, use_listings_cache=False, skip_instance_cache=True, **options)
    files.retries = s3.TRIES
    return files, root.rstrip("/")
