"""The backup file: a zip of `manifest.json`, a JSON line for each row of each table, and the home's files."""

import io
import json
import re
import shutil
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import AfterValidator, BaseModel, ValidationError, model_validator

from rewards.refusals import Refusal
from workers.homes import counterparts

FORMAT = 1
_MANIFEST = "manifest.json"
_COMPRESSIBLE = {".json", ".jsonl", ".log", ".sqlite3", ".csv"}
_CHUNK = 2**20
# Settings name checkpoints and models by their whole paths. What people and models wrote is never altered.
_SETTINGS_FILE = re.compile(r"runs/\w+/(spec\.json|rewards/\d+\.json|.*/(gradeloop|adapter_config)\.json)")
_ABSOLUTE_PATH = re.compile(rb'(?<!\\)"/(?:[^"\\\n]|\\u(?!0000)[0-9a-f]{4}){1,1000}"')
_SETTINGS_TABLES = {
    f"webapp_{name}"
    for name in (
        *("run", "sweep", "evaluation", "pipeline", "stage", "rewardversion", "rubricversion", "datasetversion"),
        *("queue", "repair", "replay", "export", "errand", "chat", "chatturn", "chatreply"),
    )
}


def _inside_the_home(name: str) -> str:
    if {"", ".", ".."} & set(name.split("/")):
        raise ValueError(f"it names “{name}”, which is outside the home")
    return name


HomePath = Annotated[str, AfterValidator(_inside_the_home)]


class StoredTable(BaseModel):
    columns: list[str]
    rows: int = 0
    outgrown: list[str] = []  # Columns with text beyond their stated length.


class Manifest(BaseModel):
    format: int = FORMAT
    version: str
    created_at: datetime
    home: str
    has_many_homes: bool = False  # With a store, settings may name a model by its path on any host.
    migrations: list[tuple[str, str]]
    tables: dict[str, StoredTable] = {}
    files: list[HomePath] = []
    hard_links: dict[HomePath, HomePath] = {}  # A run's examples are its dataset's, and are stored once.
    symbolic_links: dict[HomePath, str] = {}

    @model_validator(mode="after")
    def _nothing_lies_behind_a_link(self) -> Self:
        for name in (*self.files, *self.hard_links, *self.symbolic_links):
            if any(str(folder) in self.symbolic_links for folder in PurePosixPath(name).parents):
                raise ValueError(f"it names “{name}”, which is behind a link")
        return self

    def summary(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "created_at": self.created_at.isoformat(timespec="seconds"),
            "rows": sum(table.rows for table in self.tables.values()),
            "files": len(self.files) + len(self.hard_links) + len(self.symbolic_links),
        }


class Writer:
    def __init__(self, archive: ZipFile, manifest: Manifest) -> None:
        self._archive = archive
        self._manifest = manifest
        self._first_names: dict[tuple[int, int, int], str] = {}

    def add_table(self, name: str, table: StoredTable, rows: Iterable[Sequence[Any]]) -> None:
        self._manifest.tables[name] = table
        with io.TextIOWrapper(self._open(_table_member(name)), "ascii") as lines:
            for row in rows:
                lines.write(json.dumps(row, default=_as_text, separators=(",", ":")) + "\n")
                table.rows += 1

    def add_file(self, name: str, source: Path, size: int) -> None:
        """Only its first `size` bytes, since a journal may have grown."""
        status = source.stat()
        if (first := self._first_names.setdefault((status.st_dev, status.st_ino, size), name)) != name:
            self._manifest.hard_links[name] = first
            return
        with source.open("rb") as content, self._open(_file_member(name)) as member:
            while size and (chunk := content.read(min(size, _CHUNK))):
                size -= member.write(chunk)
        self._manifest.files.append(name)

    def add_symbolic_link(self, name: str, target: Path) -> None:
        self._manifest.symbolic_links[name] = str(target)

    def finish(self) -> None:
        with self._open(_MANIFEST) as member:
            member.write(self._manifest.model_dump_json(indent=1).encode())

    def _open(self, name: str) -> Any:
        entry = ZipInfo(name, self._manifest.created_at.timetuple()[:6])
        entry.compress_type = ZIP_DEFLATED if PurePosixPath(name).suffix in _COMPRESSIBLE else ZIP_STORED
        return self._archive.open(entry, "w", force_zip64=True)


class Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        content = json.loads(archive.read(_MANIFEST))
        if content["format"] > FORMAT:
            raise Refusal(f"This backup is from Gradeloop {content['version']}, in a later format. Upgrade first.")
        self.manifest = Manifest.model_validate(content)
        self.home = self.manifest.home  # Paths in settings are read as if they had been made under this.

    def rows(self, table: str) -> Iterator[list[Any]]:
        with self._archive.open(_table_member(table)) as lines:
            yield from map(json.loads, map(self._moved, lines) if table in _SETTINGS_TABLES else lines)

    def size(self, name: str) -> int:
        return self._entry(name).file_size

    def extract(self, name: str, target: Path) -> None:
        with self._archive.open(self._entry(name)) as member, target.open("wb") as file:
            if _SETTINGS_FILE.fullmatch(name):
                file.write(self._moved(member.read()))
            shutil.copyfileobj(member, file, _CHUNK)

    def matches(self, name: str, file: Path) -> bool:
        if file.is_file() and _SETTINGS_FILE.fullmatch(name):
            return file.read_bytes() == self._moved(self._archive.read(self._entry(name)))
        if not file.is_file() or file.stat().st_size != self.size(name):
            return False
        checksum = 0
        with file.open("rb") as content:
            while chunk := content.read(_CHUNK):
                checksum = zlib.crc32(chunk, checksum)
        return checksum == self._entry(name).CRC

    def check(self) -> None:
        """Reads all that the manifest names, which has the zip compare each member with its checksum."""
        members = [*map(_table_member, self.manifest.tables), *map(_file_member, self.manifest.files)]
        for name in members:
            with self._archive.open(name) as member:
                while member.read(_CHUNK):
                    pass

    def _moved(self, encoded: bytes) -> bytes:
        """Changes each JSON string that begins with the old home."""
        new = json.dumps(f"{self.home}/")[:-1].encode()
        olds = (json.dumps(f"{self.manifest.home}/", ensure_ascii=escaped)[:-1].encode() for escaped in (True, False))
        pattern = rb"(?<!\\)(?:%s)" % b"|".join(map(re.escape, olds))
        moved = encoded if self.home == self.manifest.home else re.sub(pattern, lambda _: new, encoded)
        return _ABSOLUTE_PATH.sub(self._in_this_home, moved) if self.manifest.has_many_homes else moved

    def _in_this_home(self, string: re.Match[bytes]) -> bytes:
        home = Path(self.home)
        for path in counterparts(json.loads(string[0]), home):
            if path.relative_to(home) in self._folders:
                return json.dumps(str(path)).encode()
        return string[0]

    @cached_property
    def _folders(self) -> set[Path]:
        return {Path(name).parent for name in (*self.manifest.files, *self.manifest.hard_links)}

    def _entry(self, name: str) -> ZipInfo:
        return self._archive.getinfo(_file_member(self.manifest.hard_links.get(name, name)))


@contextmanager
def opened_backup(path: Path) -> Iterator[Reader]:
    """It has been read through once, so that damage is found before anything is changed."""
    not_ours = Refusal(f"{path} is not a Gradeloop backup, or was cut short while it was copied.")
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
    except BadZipFile:
        raise not_ours from None
    with archive:
        if _MANIFEST not in archive.namelist():  # Cut short, it can pass for one of the zips that it holds.
            raise not_ours
        try:
            reader = Reader(archive)
            reader.check()
        except ValidationError as invalid:
            raise Refusal(f"{path} is damaged: {invalid.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
        except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError, zlib.error) as error:
            raise Refusal(f"{path} is damaged: {error}") from None
        yield reader


def _table_member(table: str) -> str:
    return f"database/{table}.jsonl"


def _file_member(name: str) -> str:
    return f"home/{name}"


def _as_text(value: Any) -> str:
    """In the form that the field's `to_python` reads. Django's own encoder would round times to milliseconds."""
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
