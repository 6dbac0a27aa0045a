"""Tells a checkpoint that is as it was written from one that has since been cut short, changed or thinned out."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

CHECKSUMS_FILE = "checksums.json"
_SIZES_AND_SUMS = TypeAdapter(dict[str, tuple[int, int]])
_CHUNK_BYTES = 2**22


def write_checksums(folder: Path, files: Iterable[Path]) -> None:
    found = {str(file.relative_to(folder)): (file.stat().st_size, _crc(file)) for file in files}
    (folder / CHECKSUMS_FILE).write_bytes(_SIZES_AND_SUMS.dump_json(found))


def mismatch_in(folder: Path) -> str | None:
    """What is wrong, if anything. A file that cannot be read just now raises, since it may be whole."""
    try:
        expected = _SIZES_AND_SUMS.validate_json((folder / CHECKSUMS_FILE).read_bytes())
    except FileNotFoundError:  # It is from a release that wrote none.
        return None
    except ValueError:
        return f"{CHECKSUMS_FILE} cannot be understood"
    for name, (size, crc) in expected.items():
        try:
            if (found := (folder / name).stat().st_size) != size:
                return f"{name} has {found:,} bytes, and had {size:,}"
        except FileNotFoundError:
            return f"{name} is missing"
        if _crc(folder / name) != crc:
            return f"{name} has changed"
    return None


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return crc
