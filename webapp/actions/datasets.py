import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.importers.intake import Intake, Placed, Report, read_intake
from webapp.importers.opening import ReadOptions, Rejected
from webapp.importers.table import Source
from webapp.importers.warnings import Inspection
from webapp.models import Dataset, DatasetVersion, Split, User
from webapp.queries.names import free_name
from webapp.stored.rejected import RejectedWriter
from webapp.text import storable
from workers.durable import flush_draft, flush_name, move_into_place
from workers.examples import ExampleFile, write_offsets
from workers.purged import is_purged

_REJECTED_NAMED = 10
_DRAFT_LIFE_SECONDS = 2 * 24 * 3600


@dataclass(frozen=True)
class DatasetImport:
    """Held-out examples come from their own file if there is one, and otherwise are a share of the main file."""

    source: Source
    held_out_source: Source | None = None
    held_out_percent: float = 0
    options: ReadOptions = field(default_factory=ReadOptions)


def import_dataset(
    plan: DatasetImport, name: str, user: User | None = None, *, into: Dataset | None = None, reuse: bool = False
) -> DatasetVersion:
    """Store the files as a new dataset, or as the next version of `into`. A rejected row refuses them all.

    With `reuse`, an existing version with the same examples is returned instead, whatever it is called.
    """
    held_out = [plan.held_out_source] if plan.held_out_source else []
    intake = Intake([plan.source], held_out, plan.options, plan.held_out_percent)
    version = store_version(intake, lambda *_: None, keep_rejected=False)
    with transaction.atomic():
        same = DatasetVersion.objects.filter(digest=version.digest, dataset__archived=False)
        return (same.first() if reuse else None) or save_version(version, name, user, into)


def store_version(
    intake: Intake, report: Report, *, keep_rejected: bool, adding_to: DatasetVersion | None = None
) -> DatasetVersion:
    """Writes the files of a version that is not saved yet: a large import must not hold SQLite's one write lock."""
    from webapp.importers.splits import write_splits  # It loads numpy, which the web process seldom needs.

    root = settings.ENV.folder("datasets")
    _remove_abandoned_drafts(root)
    inspection = Inspection()
    with tempfile.TemporaryDirectory(prefix="draft-", dir=root) as name:
        folder, rejected_path = Path(name, "examples"), Path(name, "rejected.jsonl")
        folder.mkdir()
        with rejected_path.open("wb") as file:
            rejected = RejectedWriter(file)
            rows = read_intake(intake, rejected.add, report) if keep_rejected else _every_row_or_none(intake, report)
            examples = chain(placed_examples(adding_to, report), rows) if adding_to else rows
            written = write_splits(inspection.watching(examples), intake.held_out_percent, folder, report)
        version = DatasetVersion(
            **storable(asdict(written)),
            source_name=storable(intake.train[0].name)[:255],
            import_settings=storable(_import_settings(intake, adding_to)),
            warnings=inspection.warnings(written.statistics),
            rejected=asdict(rejected.summary()) if rejected.summary().count else None,
        )
        if version.rejected:
            write_offsets(rejected_path)
            for path in Path(name).glob("rejected.*"):
                flush_draft(path)
                move_into_place(path, version.stored_paths[1].with_suffix(path.suffix))
            artefacts.publish(*version.stored_paths[1:])
        _publish(folder, root / written.digest)
    return version


def store_examples(examples: Iterable[Placed], source_name: str, provenance: dict[str, Any] | None) -> DatasetVersion:
    """As `store_version`, for examples that are already placed in their splits, such as a stage's."""
    from webapp.importers.splits import write_splits

    root, inspection = settings.ENV.folder("datasets"), Inspection()
    with tempfile.TemporaryDirectory(prefix="draft-", dir=root) as name:
        folder = Path(name, "examples")
        folder.mkdir()
        written = write_splits(inspection.watching(examples), 0, folder, lambda *_: None)
        _publish(folder, root / written.digest)
    return DatasetVersion(
        **storable(asdict(written)),
        source_name=storable(source_name)[:255],
        import_settings={"options": {}, "held_out_file": None, "held_out_percent": 0, "added_to": None},
        warnings=inspection.warnings(written.statistics),
        provenance=provenance,
    )


def _publish(draft: Path, target: Path) -> None:
    flush_draft(draft)
    try:
        draft.replace(target)
    except OSError:
        if not target.is_dir():  # Otherwise the same examples are stored already.
            raise
    flush_name(target)
    if not artefacts.exists(target):
        artefacts.publish(target)


@transaction.atomic
def save_version(version: DatasetVersion, name: str, user: User | None, into: Dataset | None) -> DatasetVersion:
    """Returns the latest version instead if that has the same examples, and there is nothing new to say of rejects."""
    if into is None:
        dataset = Dataset.objects.create(name=free_name(Dataset, name), created_by=user)
    else:
        dataset = Dataset.objects.select_for_update().get(pk=into.pk)
    latest = dataset.versions.first()
    if latest and latest.digest == version.digest and version.rejected in (None, latest.rejected):
        return latest
    version.dataset, version.number, version.created_by = dataset, latest.number + 1 if latest else 1, user
    version.save()
    return version


def _every_row_or_none(intake: Intake, report: Report) -> Iterator[Placed]:
    """After a rejected row it looks for more, so that they can all be mended at once."""
    found: list[Rejected] = []

    def refusal() -> Refusal:
        first, *rest = found[:_REJECTED_NAMED]
        file_name = first.place.rpartition(", ")[0] + ", "
        others = ", ".join(row.place.removeprefix(file_name) for row in rest)
        more = " and more" if len(found) > _REJECTED_NAMED else ""
        return Refusal(f"{first.place}: {first.reason}" + (f" Also look at {others}{more}." if others else ""))

    def reject(row: Rejected) -> None:
        found.append(row)
        if len(found) > _REJECTED_NAMED:
            raise refusal()

    try:
        yield from read_intake(intake, reject, report)
    except Refusal:
        if not found:
            raise
    if found:
        raise refusal()


def placed_examples(version: DatasetVersion, report: Report) -> Iterator[Placed]:
    for split in Split:
        examples, activity = ExampleFile(version.path(split)), f"Copying the examples of {version}"
        for position, example in enumerate(examples):
            report(activity, position / len(examples))
            if not is_purged(example):
                yield example, split == Split.HELD_OUT


def _import_settings(intake: Intake, adding_to: DatasetVersion | None) -> dict[str, Any]:
    return {
        "options": intake.options.model_dump(mode="json", exclude_defaults=True),
        "held_out_file": intake.held_out[0].name if intake.held_out else None,
        "held_out_percent": 0 if intake.held_out else intake.held_out_percent,
        "added_to": adding_to and adding_to.number,
    }


def _remove_abandoned_drafts(root: Path) -> None:
    """A worker that is killed leaves its draft behind."""
    for draft in root.glob("draft-*"):
        try:
            if time.time() - draft.stat().st_mtime > _DRAFT_LIFE_SECONDS:
                shutil.rmtree(draft)
        except FileNotFoundError:  # Its import has just ended.
            continue
