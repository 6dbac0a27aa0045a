"""Adds what the artefact store holds to a backup, which is then like any other."""

import hashlib
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from django.db.models import Model

from jobs.backups.snapshot import MovedOn, Snapshot
from rewards.refusals import Refusal
from webapp.artefacts import has_store
from webapp.artefacts.fetching import download, require_room
from webapp.artefacts.index import is_current, path_of, stamp_of
from webapp.artefacts.removal import heed_removals
from webapp.artefacts.store import Missing
from webapp.artefacts.transfers import transfer_each
from webapp.models import Removal, StoredFile, StoredState
from workers.folder import RunFolder

# They describe one store, and a restore fills another.
INDEX_TABLES = (StoredFile._meta.db_table, Removal._meta.db_table)


class StoredFiles:
    def __init__(self, tables: Mapping[str, type[Model]], folder: Path) -> None:
        self._tables = tables
        self._folder = folder
        self._files: list[StoredFile] = []
        if self._listed() and not has_store():
            raise Refusal("This installation's files are in a store. Set GRADELOOP_ARTEFACT_URL as for the server.")

    def gather(self) -> None:
        """Call it once beforehand, so that little is left to fetch while the database is held still."""
        if not (files := self._listed()):
            return
        heed_removals()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._files = files
        wanted = [file for file in {file.key: file for file in files}.values() if not self._link(file)]
        require_room(wanted)
        transfer_each(self._download, wanted)

    def runs(self) -> set[uuid.UUID]:
        return {uuid.UUID(file.name.split("/")[1]) for file in self._files if file.name.startswith("runs/")}

    def add_to(self, snapshot: Snapshot, *, is_last_try: bool) -> None:
        for file in self._files:
            if not self._held(file).exists():
                if is_last_try:
                    raise Refusal(f"The artefact store lacks {file.name}. Run `gradeloop doctor`.")
                raise MovedOn
            snapshot.files[file.name] = self._held(file), file.size
        if runs := self.runs():  # Without a store, a pin is a file.
            (empty := self._folder / "pin").touch()
            pinned = self._tables["webapp_checkpoint"]._base_manager.filter(pinned=True).values_list("run__key", "step")
            for key, step in (pin for pin in pinned if pin[0] in runs):
                snapshot.files[RunFolder(Path("runs", key.hex)).pin_path(step).as_posix()] = empty, 0

    def _listed(self) -> list[StoredFile]:
        if (table := self._tables.get(StoredFile._meta.db_table)) is None:
            return []
        rows = table._base_manager.filter(state=StoredState.WHOLE).values("name", "key", "size", "modified_ns")
        return [StoredFile(**row) for row in rows]

    def _held(self, file: StoredFile) -> Path:
        return self._folder / hashlib.sha256(file.key.encode()).hexdigest()

    def _link(self, file: StoredFile) -> bool:
        """Whether it is here, as it is if this home has a copy of what is never changed in place."""
        held, parts = self._held(file), file.name.split("/")
        if not held.exists() and (parts[0] != "runs" or parts[2] in ("checkpoints", "model")) and is_current(file):
            with suppress(OSError):
                held.hardlink_to(path_of(file))
            if stamp_of(held) != (file.size, file.modified_ns):
                held.unlink(missing_ok=True)
        return held.exists()

    def _download(self, file: StoredFile) -> None:
        draft = self._held(file).with_suffix(".draft")
        with suppress(Missing):  # Pruned meanwhile.
            download(file, draft)
            draft.replace(self._held(file))
