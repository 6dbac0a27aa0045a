"""Finds everything that a purge would remove. It reads every dataset, so a worker does it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from django.db.models import Q, QuerySet

from webapp.importers.intake import Report
from webapp.models import (
    Addition,
    Chat,
    ChatTurn,
    DatasetVersion,
    Group,
    Item,
    Pipeline,
    Purge,
    Reply,
    RewardVersion,
    RubricVersion,
    Run,
    SavedCase,
    Split,
)
from webapp.purging.run_folders import has_mention
from webapp.purging.wanted import Wanted, shared_wording, strings_in, texts_of
from workers.examples import ExampleFile
from workers.purged import is_purged
from workers.rows import CAME_FROM, row_origin

Each = TypeVar("Each")
Positions = dict[str, set[int]]  # By split.

_AT_ONCE = 500


@dataclass
class Copies:
    wanted: Wanted
    versions: dict[DatasetVersion, Positions] = field(default_factory=dict)
    rejected: list[DatasetVersion] = field(default_factory=list)  # Those whose rejected rows go.
    rewards: list[int] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    pipelines: list[int] = field(default_factory=list)
    groups: set[int] = field(default_factory=set)
    items: set[int] = field(default_factory=set)
    additions: dict[int, str] = field(default_factory=dict)  # The key of each.


def find_copies(purge: Purge, report: Report) -> Copies:
    found = Copies(_wanted_by(purge, report))
    _search_datasets(found, purge, report)
    runs = _search_groups(found, report)
    _search_items(found, report)
    report("Searching rewards and rubrics", None)
    _search_rewards(found)  # After every copy that a corrected case may have been made from.
    _search_runs(found, runs)
    _search_additions(found)
    versions, rewards = list(found.versions), found.rewards
    using = Q(dataset_version__in=versions) | Q(reward_version__in=rewards)
    using |= Q(inputs__dataset_version__in=versions) | Q(inputs__reward_version__in=rewards)
    using |= Q(made_datasets__versions__in=versions) | Q(stages__run__in=found.runs)
    found.pipelines = sorted(set(Pipeline.objects.filter(using).values_list("pk", flat=True)))
    return found


def copied_chats(found: Copies) -> set[int]:
    """Those that began from a purged example, or in which someone typed or was told one."""
    positions = {version.pk: splits for version, splits in found.versions.items()}
    begun = Chat.objects.filter(source__in=list(positions)).values_list("pk", "source", "source_split", "source_place")
    chats = {pk for pk, source, split, place in begun if (place or 0) - 1 in positions[source].get(split, ())}
    for _, chat, opening, asked in in_batches(ChatTurn.objects.all(), "chat", "chat__opening", "asked"):
        if found.wanted.is_copy([*opening, *asked["prompt"]]) or found.wanted.holds_copy(asked):
            chats.add(chat)
    return chats


def copied_cases(found: Copies) -> set[int]:
    return {pk for pk, example in in_batches(SavedCase.objects.all(), "example") if found.wanted.holds_copy(example)}


def in_batches(rows: QuerySet[Any], *columns: str, go_on: Callable[[], None] = lambda: None) -> Iterator[Any]:
    """Each row's key and columns. No cursor stays open, so the caller may write meanwhile."""
    ordered = rows.order_by("pk").values_list("pk", *columns)
    batch = list(ordered[:_AT_ONCE])
    while batch:
        go_on()
        yield from batch
        batch = list(ordered.filter(pk__gt=batch[-1][0])[:_AT_ONCE])


def chunks(values: Iterable[Each]) -> Iterator[Sequence[Each]]:
    """Each few enough for one statement, and for a short transaction."""
    left = iter(values)
    while chunk := list(islice(left, _AT_ONCE)):
        yield chunk


def _wanted_by(purge: Purge, report: Report) -> Wanted:
    wanted = Wanted()
    for version in purge.version.dataset.versions.all() if purge.position is None else [purge.version]:
        files = [ExampleFile(version.path(split)) for split in Split]
        shared = shared_wording(_reporting(files, f"Reading {version}", report))
        if purge.position is None:
            chosen: Iterable[Any] = _reporting(files, f"Reading {version}", report)
        else:
            chosen = [ExampleFile(version.path(purge.split))[purge.position]]
        for example in chosen:
            if not is_purged(example):
                wanted.add(example, shared)
    return wanted


def _search_datasets(found: Copies, purge: Purge, report: Report) -> None:
    """Oldest first, since a row that was made from a purged one is purged too."""
    wanted, origins = found.wanted, set[str]()
    versions = list(DatasetVersion.objects.select_related("dataset").order_by("pk"))
    for version in versions:
        positions: Positions = defaultdict(set)
        for split in Split.values:
            if not version.path(split).is_file():  # Lost from the disk, which is for the doctor to report.
                continue
            examples = _reporting([ExampleFile(version.path(split))], f"Searching {version}", report)
            for position, example in enumerate(examples):
                if is_purged(example):
                    continue
                is_derived = not origins.isdisjoint(strings_in(example.fields.get(CAME_FROM)))
                if is_derived or wanted.note_if_copy(example.prompt) or wanted.is_in(list(texts_of(example))):
                    positions[split].add(position)
                    if is_derived:
                        wanted.add_prompt(example.prompt)
                else:
                    wanted.spare_example(example)
        if positions:
            found.versions[version] = dict(positions)
            digests = [version.digest, *(version.purged or {}).get("digests", ())]
            origins |= {row_origin(digest, at) for digest in digests for at in positions[Split.TRAIN]}
    # A row may have been rejected for the very fault that now hides it from a search, and mended in a later version.
    datasets = {purge.version.dataset_id, *(version.dataset_id for version in found.versions)}
    found.rejected = [
        version
        for version in versions
        if version.rejected
        and (
            version.dataset_id in datasets
            or (version.rejected_path.is_file() and has_mention(version.rejected_path, wanted))
        )
    ]


def _search_rewards(found: Copies) -> None:
    for _, definition in in_batches(RubricVersion.objects.all(), "definition"):
        found.wanted.spare(strings_in(definition))
    rewards = list(in_batches(RewardVersion.objects.all(), "definition"))
    for _, definition in rewards:
        found.wanted.spare(strings_in([term | {"corrections": None} for term in definition["terms"]]))
    found.rewards = [pk for pk, definition in rewards if found.wanted.is_mentioned_in(definition)]


def _search_groups(found: Copies, report: Report) -> set[int]:
    """Returns their runs."""
    positions, runs = {version.pk: splits for version, splits in found.versions.items()}, set()
    columns = ("run", "run__dataset_version", "split", "example_index", "prompt")
    groups = in_batches(Group.objects.all(), *columns, go_on=lambda: report("Searching rollouts", None))
    for pk, run, version, split, position, prompt in groups:
        if found.wanted.note_if_copy(prompt) or position in positions.get(version, {}).get(split, ()):
            found.groups.add(pk)
            runs.add(run)
    return runs


def _search_runs(found: Copies, with_copies: set[int]) -> None:
    using = Q(pk__in=with_copies) | Q(dataset_version__in=list(found.versions))
    using |= Q(reward_version__in=found.rewards) | Q(switches__reward_version__in=found.rewards)
    found.runs = list(Run.objects.filter(pk__in=Run.objects.filter(using).values("pk")).order_by("pk"))


def _search_additions(found: Copies) -> None:
    """A lesson that was learned from an example goes on into other examples' prompts."""
    for run in found.runs:
        positions = found.versions.get(run.dataset_version, {}).get(Split.TRAIN, ())
        rows = list(in_batches(Addition.objects.filter(run=run), "example_index", "key", "kind", "definition"))
        for pk, position, key, kind, definition in rows:
            if position in positions:
                found.additions[pk] = key
                found.wanted.add_quotable(definition.get("text", "") if kind == "lesson" else "")
        found.wanted.spare(definition.get("text", "") for pk, *_, definition in rows if pk not in found.additions)


def _search_items(found: Copies, report: Report) -> None:
    for pk, group, prompt in in_batches(
        Item.objects.all(), "group", "prompt", go_on=lambda: report("Searching queues", None)
    ):
        if found.wanted.note_if_copy(prompt) or group in found.groups:
            found.items.add(pk)
    for groups in chunks(found.groups):
        found.items.update(Reply.objects.filter(rollout__group__in=groups).values_list("item", flat=True))


def _reporting(files: Sequence[ExampleFile], activity: str, report: Report) -> Iterator[Any]:
    for file in files:
        for position, example in enumerate(file):
            report(activity, position / len(file))
            yield example
