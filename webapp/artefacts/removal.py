"""Deleting. The database records it at once, and each process's sweep carries it out, in its home and in the store."""

import logging
import re
import threading
from datetime import datetime, timedelta
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.db.models.functions import Now
from pydantic import BaseModel, ValidationError

from rewards.judges.cache import JUDGE_CACHE, forget
from webapp.artefacts import store
from webapp.artefacts.cache import changing_the_cache, clear_abandoned_transit, drop_unstored, is_being_written
from webapp.artefacts.index import exists, name_of, versions_under
from webapp.artefacts.publishing import in_batches, publish
from webapp.artefacts.transfers import transfer_each
from webapp.models.results import Checkpoint
from webapp.models.stored_files import Removal, StoredFile, StoredState

logger = logging.getLogger(__name__)

REMOVALS_SEEN = "removals-seen.json"
_KEY = re.compile("[0-9a-f]{32}")
_EVERY_SECONDS = 5
# A download or a backup may still be reading it.
_REPLACED_KEPT = timedelta(minutes=5)
_LONGEST_SENDING = timedelta(days=7)
# A removal is dated before it is committed, so one may turn up that is older than others already seen.
_LONGEST_TRANSACTION = timedelta(hours=6)


class _Seen(BaseModel):
    latest: datetime | None = None
    recent: set[UUID] = set()


def remove(*paths: Path, among: Path | None = None) -> None:
    """It is part of the caller's transaction, and works while the store is down.

    With no store it does nothing, so the caller still deletes its own files. `among` is for many files of one folder:
    homes are then told only of that, and drop whatever in it the store does not have.
    """
    if not store.has_store():
        return
    with transaction.atomic():
        for path in paths:
            versions_under(path).update(state=StoredState.REMOVED, changed_at=Now())
        Removal.objects.bulk_create(Removal(name=name_of(path)) for path in ([among] if among else paths))
        transaction.on_commit(heed_removals, robust=True)


def rewrite(*paths: Path) -> None:
    """As `publish`, and the earlier versions then leave the store and every home."""
    if not store.has_store():
        return
    publish(*paths)
    with transaction.atomic():
        for path in paths:
            versions_under(path).filter(state=StoredState.REPLACED).update(state=StoredState.REMOVED)
            Removal.objects.create(name=name_of(path))


def withdraw(*paths: Path) -> None:
    """Gives up whatever is on its way to the store under them. A sender that was killed never would."""
    for path in paths if store.has_store() else ():
        versions_under(path).filter(state=StoredState.SENDING).update(state=StoredState.REMOVED)


def sweep() -> None:
    """Raises StoreError, after it has cleared this home. What is left in the store waits for the next sweep."""
    if store.has_store():
        heed_removals()
        clear_abandoned_transit()
        _delete_objects()


def sweep_until(shutting_down: threading.Event) -> None:
    complaint = ""
    while store.has_store() and not shutting_down.is_set():
        try:
            sweep()
            complaint = ""
        except Exception as error:
            if not complaint:
                logger.warning("Could not clear away deleted artefacts. Trying again. %s", complaint := str(error))
        finally:
            connection.close()  # The web server's are pooled.
        shutting_down.wait(_EVERY_SECONDS)


def heed_removals() -> None:
    """Drops from this home whatever has been removed since it last looked."""
    record = settings.ENV.folder(".") / REMOVALS_SEEN
    with changing_the_cache():
        try:
            seen = _Seen.model_validate_json(record.read_bytes())
        except (FileNotFoundError, ValidationError):
            seen = _Seen()
        since = Q(made_at__gte=seen.latest - _LONGEST_TRANSACTION) if seen.latest else Q()
        removals = list(Removal.objects.filter(since))
        if not (unheeded := [removal for removal in removals if removal.pk not in seen.recent]):
            return
        put_off = [removal for removal in unheeded if not _heed(settings.ENV.home / removal.name)]
        latest = min(each.made_at for each in put_off) if put_off else max(each.made_at for each in removals)
        recent = {each.pk for each in removals if each.made_at >= latest - _LONGEST_TRANSACTION and each not in put_off}
        draft = record.with_suffix(".draft")
        draft.write_text(_Seen(latest=latest, recent=recent).model_dump_json(), "utf-8")
        draft.replace(record)


def _heed(path: Path) -> bool:
    """False where it must wait, as an engine here has files under it that have yet to be stored."""
    if not path.exists():
        return True
    if path.name == JUDGE_CACHE:  # Each host has its own, and others may have it open.
        forget()
    elif is_being_written(path) and path.parent.name != "checkpoints":
        return False
    elif not _is_from_before_the_store(path):
        drop_unstored(path)
    return True


def _is_from_before_the_store(path: Path) -> bool:
    """Until `gradeloop store` is run, this home has the only copy of a run's checkpoints."""
    if path.parent != settings.ENV.home / "runs" or exists(path / "checkpoints"):
        return False
    return bool(_KEY.fullmatch(path.name)) and Checkpoint.objects.filter(run__key=path.name).exists()


def _delete_objects() -> None:
    abandoned = StoredFile.objects.filter(state=StoredState.SENDING, changed_at__lt=Now() - _LONGEST_SENDING)
    if abandoned.exists():
        abandoned.update(state=StoredState.REMOVED)
    is_due = Q(state=StoredState.REMOVED) | Q(state=StoredState.REPLACED, changed_at__lt=Now() - _REPLACED_KEPT)
    for files in in_batches(list(StoredFile.objects.filter(is_due))):
        keys = {file.key for file in files}
        shared = StoredFile.objects.filter(key__in=keys).exclude(is_due).values_list("key", flat=True)
        transfer_each(store.delete, keys - set(shared))
        StoredFile.objects.filter(pk__in=[file.pk for file in files]).delete()
