"""Tells a checkpoint that is as it was written from one that has since been cut short, changed or thinned out."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter

CHECKSUMS_FILE = "checksums.json"
_SIZES_AND_SUMS = TypeAdapter(dict[str, tuple[int, int]])
_CHUNK_BYTES = 2**22
# It names the base model by its whole path, which a restore into another home rewrites.
_REWRITTEN = "adapter_config.json"


def write_checksums(folder: Path, files: Iterable[Path]) -> None:
    found = {str(file.relative_to(folder)): (file.stat().st_size, _crc(file)) for file in files}
    (folder / CHECKSUMS_FILE).write_bytes(_SIZES_AND_SUMS.dump_json(found))


def mismatch_in(folder: Path, sizes: Mapping[Path, int] | None = None) -> str | None:
    """What is wrong, if anything. A file that cannot be read just now raises, since it may be whole.

    `sizes` stand in for files that are kept elsewhere, and then no file is read.
    """
    try:
        expected = _SIZES_AND_SUMS.validate_json((folder / CHECKSUMS_FILE).read_bytes())
    except FileNotFoundError:  # It is from a release that wrote none.
        return None
    except ValueError:
        return f"{CHECKSUMS_FILE} cannot be understood"
    for name, (size, crc) in expected.items():
        file = folder / name
        try:
            found = file.stat().st_size if sizes is None else sizes[file]
        except (FileNotFoundError, KeyError):
            return f"{name} is missing"
        if file.name == _REWRITTEN:
            if sizes is None and not _is_json(file):
                return f"{name} cannot be understood"
        elif found != size:
            return f"{name} has {found:,} bytes, and had {size:,}"
        elif sizes is None and _crc(file) != crc:
            return f"{name} has changed"
    return None


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return False
    return True


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return crc
