"""What a purge would remove, in figures, and what stands in its way."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from rewards.judges import cache
from webapp.models import (
    Assignment,
    ErrandState,
    HubPush,
    Label,
    LabelUpload,
    Pipeline,
    Repair,
    Replay,
    Rollout,
    Run,
    Split,
    Upload,
)
from webapp.models.pipelines import LIVE
from webapp.purging.extent import Extent, VersionPart
from webapp.queries.purged_copies import Copies, chunks, copied_cases, copied_chats

_EXAMPLES_NAMED = 5
_PENDING = (ErrandState.QUEUED, ErrandState.RUNNING)


def extent_of(found: Copies) -> Extent:
    waiting = Upload.objects.filter(version=None).count() + LabelUpload.objects.filter(outcome__isnull=True).count()
    counts = [
        ("Stored rollouts", _count(Rollout.objects.all(), "group", found.groups)),
        ("Items in queues", len(found.items)),
        ("Labels, with their earlier edits", _count(Label.objects.all(), "item", found.items)),
        ("Experts' unsent drafts", _count(Assignment.objects.filter(draft__isnull=False), "item", found.items)),
        ("Requirements, criteria and lessons that a model wrote for them", len(found.additions)),
        ("Playground chats", len(copied_chats(found))),
        ("Saved test cases", len(copied_cases(found))),
        ("Rows that these datasets' imports rejected", sum((each.rejected or {})["count"] for each in found.rejected)),
        ("Uploads not yet imported, whatever they hold", waiting),
        ("Cached verdicts, of every example", cache.size()),
    ]
    pushes = HubPush.objects.filter(export__run__in=found.runs, finished_at__isnull=False)
    return Extent(
        found_at=timezone.now(),
        versions=[
            VersionPart(
                version=version.pk,
                examples=sum(map(len, splits.values())),
                first=[(split, at) for split in Split.values for at in sorted(splits.get(split, ()))][:_EXAMPLES_NAMED],
            )
            for version, splits in found.versions.items()
        ],
        runs=[run.pk for run in found.runs],
        pipelines=found.pipelines,
        rewards=found.rewards,
        counts=[(name, count) for name, count in counts if count],
        pushed_to=sorted(set(pushes.values_list("repository", flat=True))),
    )


def obstacles(extent: Extent) -> list[str]:
    """Whatever is using the examples now, and would write them again. Each says what to do about it."""
    using = Q(pk__in=extent.runs) | Q(dataset_version__in=extent.version_ids)
    using |= Q(reward_version__in=extent.rewards) | Q(switches__reward_version__in=extent.rewards)
    runs = Run.objects.filter(pk__in=Run.objects.filter(using).values("pk"))
    pipelines = Pipeline.objects.filter(Q(pk__in=extent.pipelines) | Q(dataset_version__in=extent.version_ids))
    found = [f"The pipeline “{each.name}” is {each.state}. Stop it first." for each in pipelines.filter(state__in=LIVE)]
    found += [f"“{run.name}” (run {run.pk}) is {run.state}. Stop it first." for run in runs if not run.has_ended]
    for rescorings in (Repair.objects, Replay.objects):
        pending = rescorings.filter(run__in=runs, errand__state__in=_PENDING)
        found += [f"{each} is under way. Wait for it, or cancel it." for each in pending]
    for uploads in (Upload.objects, LabelUpload.objects):
        pending_uploads = uploads.filter(errand__state__in=_PENDING)
        found += [f"“{each.title}” is being imported, and may hold a copy. Wait for it." for each in pending_uploads]
    return found


def _count(rows: QuerySet[Any], parent: str, ids: Collection[int]) -> int:
    return sum(rows.filter(**{f"{parent}__in": chunk}).count() for chunk in chunks(ids))
