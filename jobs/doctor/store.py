"""Whether this host can use the artefact store, and whether that holds what the database says it does."""

import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from jobs.doctor.findings import Finding
from webapp.artefacts import store
from webapp.models import StoredFile, StoredState
from webapp.text import counted

_PROBES = "doctor/"


def check_store() -> Iterator[Finding]:
    whole = StoredFile.objects.filter(state=StoredState.WHOLE)
    if not store.has_store():
        if whole.exists():
            yield Finding("fault", "The database says that files are in a store. Set GRADELOOP_ARTEFACT_URL.")
        else:
            yield Finding("ok", "None is set, so the home holds everything.")
        return
    _try_writing()
    # The database is read on both sides of the listing, since runs go on meanwhile.
    before, known = set(whole.values_list("key", flat=True)), set(StoredFile.objects.values_list("key", flat=True))
    sizes = store.sizes()
    files = [file for file in whole.order_by("name") if file.key in before]
    if lost := [file.name for file in files if sizes.get(file.key) != file.size]:
        advice = "Check GRADELOOP_ARTEFACT_URL, or restore a backup."
        yield Finding("fault", f"It lacks, or has changed, {counted(len(lost), 'file')}, such as {lost[0]}. {advice}")
    else:
        yield Finding(
            "ok", f"{settings.ENV.artefact_url} can be written and read, and has {counted(len(files), 'file')}."
        )
    known.update(StoredFile.objects.values_list("key", flat=True))
    if strays := sorted(key for key in sizes if key not in known and not key.startswith(_PROBES)):
        found = f"It has {counted(len(strays), 'object')} that the database does not know, such as {strays[0]}."
        yield Finding("warning", f"{found} No purge reaches those. Give each installation a prefix of its own.")


def _try_writing() -> None:
    key = f"{_PROBES}{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as folder:
        sent, received = Path(folder, "sent"), Path(folder, "received")
        sent.write_text(key)
        store.put(sent, key)
        store.get(key, received)
        store.delete(key)
        if received.read_text() != key:
            raise store.StoreError("It gave back something other than what was written.")
