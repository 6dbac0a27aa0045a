"""Asking for a purge, confirming it, and seeing that it is finished. A worker does the work between."""

from datetime import timedelta
from typing import Literal

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from rewards.refusals import Refusal
from webapp.actions.changes import record_change
from webapp.actions.errands import start_errand
from webapp.models import DatasetVersion, Purge, User
from webapp.purging.extent import Extent
from webapp.queries.purges import obstacles
from workers.examples import ExampleFile
from workers.purged import is_purged

PURGED_A_DATASET, PURGED_AN_EXAMPLE = "Purged a dataset", "Purged an example"

_FRESH_FOR = timedelta(hours=1)
_BETWEEN_TRIES = timedelta(minutes=1)


class PurgeRequest(BaseModel):
    kind: Literal["find_copies", "purge"]
    purge: int


@transaction.atomic
def prepare_purge(version: DatasetVersion, user: User, split: str = "", position: int | None = None) -> Purge:
    """Has a worker find what would go. With no position it is the version's whole dataset. Nothing is removed yet."""
    if position is not None:
        if not 0 <= position < version.count_in(split):
            raise Refusal(f"{version} has no such example.")
        if is_purged(ExampleFile(version.path(split))[position]):
            raise Refusal("This example has already been purged.")
    purge = Purge.objects.create(version=version, split=split, position=position, created_by=user)
    look_again(purge)
    return purge


@transaction.atomic
def look_again(purge: Purge) -> None:
    if Purge.objects.filter(pk=purge.pk, confirmed_at=None).update(found=None):
        _start(purge, "find_copies")


def record_extent(purge: Purge, extent: Extent) -> None:
    Purge.objects.filter(pk=purge.pk, confirmed_at=None).update(found=extent.model_dump(mode="json"))


def is_stale(extent: Extent) -> bool:
    return timezone.now() - extent.found_at > _FRESH_FOR


@transaction.atomic
def confirm_purge(purge: Purge, user: User) -> None:
    """From here on it cannot be called off. Confirming twice is no error."""
    purge = Purge.objects.select_for_update().get(pk=purge.pk)
    if purge.confirmed_at:
        return
    if purge.extent is None or is_stale(purge.extent):
        raise Refusal("This list of what would go is out of date. Look again.")
    list(DatasetVersion.objects.filter(pk__in=purge.extent.version_ids).select_for_update(no_key=True).order_by("pk"))
    if Purge.objects.under_way().exists():
        raise Refusal("Another purge is under way. Wait for it to finish.")
    if in_the_way := obstacles(purge.extent):
        raise Refusal(" ".join(in_the_way))
    Purge.objects.filter(pk=purge.pk).update(confirmed_at=timezone.now(), created_by=user)
    _start(purge, "purge")
    action = PURGED_A_DATASET if purge.position is None else PURGED_AN_EXAMPLE
    record_change(user, action, str(purge), link=purge.get_absolute_url())


def resume_purges() -> None:
    """However its last errand ended, a purge that was confirmed is tried until it is finished."""
    for pk in Purge.objects.under_way().values_list("pk", flat=True):
        with transaction.atomic():
            purge = Purge.objects.select_for_update().get(pk=pk)
            last = purge.errand
            is_due = last is None or (not last.is_pending and timezone.now() - last.created_at > _BETWEEN_TRIES)
            if is_due and not purge.finished_at:
                _start(purge, "purge")


def finish_purge(purge: Purge) -> None:
    Purge.objects.filter(pk=purge.pk).update(finished_at=timezone.now())


def _start(purge: Purge, kind: Literal["find_copies", "purge"]) -> None:
    """It is nobody's errand, so nobody can cancel it."""
    Purge.objects.filter(pk=purge.pk).update(errand=start_errand(PurgeRequest(kind=kind, purge=purge.pk), None))
