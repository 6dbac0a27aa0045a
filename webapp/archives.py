"""A tar archive that is sent as it is read. Its length is known beforehand, and its files may be of any size."""

import io
import os
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

_CHUNK_BYTES = 1 << 20
_END = bytes(2 * tarfile.BLOCKSIZE)


def tar_stream(
    files: Mapping[str, Path | bytes],
    modified: float,
    open_file: Callable[[Path], io.BufferedIOBase] = lambda path: path.open("rb"),
) -> tuple[int, Iterator[bytes]]:
    """Its length and its chunks. The files are opened now, so deleting them cannot cut a download short."""
    members: list[tuple[bytes, io.BufferedIOBase, int]] = []
    with ExitStack() as opening:
        for name, source in files.items():
            content = opening.enter_context(open_file(source) if isinstance(source, Path) else io.BytesIO(source))
            member = tarfile.TarInfo(name)
            member.size, member.mtime = content.seek(0, os.SEEK_END), int(modified)
            members.append((member.tobuf(tarfile.PAX_FORMAT), content, member.size))
        opened = opening.pop_all()

    def chunks() -> Iterator[bytes]:
        with opened:
            for header, content, size in members:
                yield header
                content.seek(0)
                while chunk := content.read(_CHUNK_BYTES):
                    yield chunk
                yield bytes(_padding(size))
            yield _END

    return sum(len(header) + size + _padding(size) for header, _, size in members) + len(_END), chunks()


def _padding(size: int) -> int:
    return -size % tarfile.BLOCKSIZE
