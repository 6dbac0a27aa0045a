"""Where a dataset version that a stage made came from, and each of its rows."""

import re
from dataclasses import dataclass

from django.db.models import Q
from django.urls import reverse

from rewards.types import Example
from webapp.models import DatasetVersion, Item, Queue, Run, Split, Stage
from workers.rows import CAME_FROM

_ROW = re.compile(r"dataset (?P<digest>[0-9a-f]{12}) row (?P<place>[1-9][0-9]{0,8})")
_ITEM = re.compile(r"item (?P<item>[0-9]{1,9})")
_ORIGINS_SHOWN = 200


@dataclass(frozen=True)
class Provenance:
    stage: Stage
    versions: list[DatasetVersion]
    queues: list[Queue]
    run: Run | None  # The one in which a model wrote or embedded its rows.


@dataclass(frozen=True)
class Origin:
    text: str
    url: str = ""


def provenance_of(version: DatasetVersion) -> Provenance | None:
    made = version.provenance or {}
    stage = Stage.objects.select_related("pipeline", "run").filter(pk=made["stage"]).first() if made else None
    if stage is None:
        return None
    # A version that was put together for its stage's run owes nothing to that run's model.
    run = stage.run if stage.run and not stage.run.objective.trains and stage.dataset_version == version else None
    return Provenance(
        stage,
        list(DatasetVersion.objects.filter(pk__in=made.get("versions", [])).select_related("dataset").order_by("pk")),
        list(Queue.objects.filter(pk__in=made.get("queues", [])).order_by("pk")),
        run,
    )


def origins_of(version: DatasetVersion, example: Example) -> list[Origin]:
    """Empty where the column is a user's own, and holds something else."""
    entries = example.fields.get(CAME_FROM)
    if not (isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)):
        return []
    return [_origin(version, entry) if at < _ORIGINS_SHOWN else Origin(entry) for at, entry in enumerate(entries)]


def _origin(version: DatasetVersion, entry: str) -> Origin:
    if row := _ROW.fullmatch(entry):
        place = int(row["place"])
        named_so = Q(digest__startswith=row["digest"]) | Q(purged__digests__icontains=row["digest"])
        same = DatasetVersion.objects.filter(named_so, train_count__gte=place)
        read = (version.provenance or {}).get("versions", [])
        if source := same.filter(pk__in=read).first() or same.last():
            url = reverse("dataset_example", args=[source.dataset_id, source.number, Split.TRAIN, place])
            return Origin(f"Example {place:,} of {source}", url)
    # An imported file's items may be another install's, where the same number means something else.
    named = _ITEM.fullmatch(entry) if version.provenance else None
    if named and (item := Item.objects.select_related("queue").filter(pk=named["item"]).first()):
        return Origin(f"Item {item.pk} of {item.queue.name}", item.get_absolute_url())
    return Origin(entry)
