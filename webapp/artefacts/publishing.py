"""Sends files to the store. They count only once all are there, when one transaction marks their rows as whole."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from django.db import DatabaseError, IntegrityError, InterfaceError, transaction
from django.db.models.functions import Now

from rewards.refusals import Refusal
from webapp.artefacts import store
from webapp.artefacts.index import local_files, name_of, stamp_of, stamps_under, whole_under
from webapp.artefacts.transfers import transfer_each
from webapp.models.stored_files import StoredFile, StoredState

_ROWS_A_QUERY = 500

Item = TypeVar("Item")


class Withdrawn(Refusal):
    """Files were removed while they were on their way."""


class Parcel:
    """Each file goes to an object of its own, so a sender that has been superseded can overwrite nothing."""

    def __init__(self, sources: Mapping[Path, Path]) -> None:
        """For each path in the home, a file with its content, which must not change."""
        self._unsent: dict[str, Path] = {}
        self.files: list[StoredFile] = []
        for path, source in sources.items():
            name, status = name_of(path), source.stat()
            key = f"{name}.{uuid.uuid4().hex[:16]}"
            self.files.append(StoredFile(name=name, key=key, size=status.st_size, modified_ns=status.st_mtime_ns))
            self._unsent[key] = source
        if self.files:
            StoredFile.objects.bulk_create(self.files, batch_size=_ROWS_A_QUERY)

    @classmethod
    def of_folder(cls, draft: Path, target: Path) -> Self:
        """With no store, it is empty."""
        files = local_files(draft) if store.has_store() else ()
        return cls({target / file.relative_to(draft): file for file in files})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def send(self) -> None:
        """Needs no database. After a StoreError, another call sends the rest."""

        def put(key: str) -> None:
            store.put(self._unsent[key], key)
            del self._unsent[key]

        transfer_each(put, self._unsent)

    @transaction.atomic
    def commit(self) -> None:
        """Call it in the transaction that checks the sender's lease."""
        assert not self._unsent
        for files in in_batches(self.files):
            earlier = StoredFile.objects.filter(name__in=[file.name for file in files], state=StoredState.WHOLE)
            earlier.update(state=StoredState.REPLACED, changed_at=Now())
            ours = StoredFile.objects.filter(pk__in=[file.pk for file in files], state=StoredState.SENDING)
            if ours.update(state=StoredState.WHOLE, changed_at=Now()) < len(files):
                raise Withdrawn("The files were deleted while they were being stored.")

    def abandon(self) -> None:
        """Leaves to the sweep whatever was not committed. An object may have arrived after its row was swept."""
        with suppress(DatabaseError, InterfaceError):  # The sweep takes old rows that are still being sent.
            for files in in_batches(self.files):
                rows = StoredFile.objects.filter(key__in=[file.key for file in files])
                rows.filter(state=StoredState.SENDING).update(state=StoredState.REMOVED)
                known = set(rows.filter(state__in=[StoredState.WHOLE, StoredState.REPLACED]).values_list("key"))
                StoredFile.objects.bulk_create(
                    StoredFile(name=file.name, key=file.key, size=0, modified_ns=0, state=StoredState.REMOVED)
                    for file in files
                    if (file.key,) not in known and file.key not in self._unsent
                )


def publish(*paths: Path) -> int:
    """Sends whatever has changed under them, all or nothing, and returns how many files that was. Raises StoreError."""
    if not store.has_store():
        return 0
    changed: dict[Path, Path] = {}
    for path in paths:
        stored = stamps_under(path)
        changed |= {file: file for file in local_files(path) if stamp_of(file) != stored.get(file)}
    with Parcel(changed) as parcel:
        parcel.send()
        try:
            parcel.commit()
        except IntegrityError:  # Two imports of the same examples committed at one moment.
            parcel.commit()
    return len(changed)


@transaction.atomic
def share(source: Path, target: Path) -> int:
    """Gives the files under `source` a second name, as hard links would. Returns how many there are."""
    old, new = name_of(source), name_of(target)
    copies = [
        StoredFile(
            name=new + file.name.removeprefix(old),
            key=file.key,
            size=file.size,
            modified_ns=file.modified_ns,
            state=StoredState.WHOLE,
        )
        for file in whole_under(source).select_for_update()
    ]
    return len(StoredFile.objects.bulk_create(copies))


def in_batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _ROWS_A_QUERY] for start in range(0, len(items), _ROWS_A_QUERY))
