"""Append-only files of numbered JSON lines. The engine's events leave through one, and commands reach it by another."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

Entry = TypeVar("Entry")


class Journal(Generic[Entry]):
    """One process appends; any may read. Entries are numbered from 1."""

    def __init__(self, path: Path, entries: TypeAdapter[Entry]) -> None:
        self.path = path
        self.lock = threading.RLock()  # Whoever holds it has the last word.
        self._entries = entries
        self._seen = 0
        self._offset = 0

    def append(self, entry: Entry) -> int:
        with self.lock:
            for _ in self._new_lines():
                pass
            numbered = {"number": self._seen + 1} | self._entries.dump_python(entry, mode="json")
            with self.path.open("ab") as file:
                file.truncate(self._offset)  # Drops half a line that a killed writer left.
                file.write(json.dumps(numbered, allow_nan=False).encode() + b"\n")
            return self._seen + 1

    def read(self, after: int = 0) -> Iterator[tuple[int, Entry]]:
        """The whole entries numbered above `after`. Reading on from the last call costs only what is new."""
        if after < self._seen:
            self._seen = self._offset = 0
        for line in self._new_lines():
            if self._seen > after:
                values = json.loads(line)
                yield values.pop("number"), self._entries.validate_python(values)

    def _new_lines(self) -> Iterator[bytes]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._seen += 1
                self._offset += len(line)
                yield line
