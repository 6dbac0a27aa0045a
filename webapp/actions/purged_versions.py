"""Gives dataset versions files without the purged examples. It comes last, as every search starts from their text."""

from collections.abc import Iterator

from django.conf import settings
from django.db import transaction

from webapp.actions.datasets import save_version, store_examples
from webapp.importers.intake import Placed, Report
from webapp.models import Dataset, DatasetVersion, Purge, Split
from webapp.queries.purged_copies import Copies, Positions
from workers.examples import ExampleFile
from workers.purged import is_purged, stand_in

_FROM_THE_FILES = ("digest", "column_counts", "statistics")
_BLANK_IMPORT: dict[str, object] = {"options": {}, "held_out_file": None, "held_out_percent": 0, "added_to": None}


def replace_versions(purge: Purge, found: Copies, report: Report) -> None:
    """All at once, and together with the list of the old files, which are then no version's."""
    rewritten, successors = {}, {}
    for version, positions in found.versions.items():
        purged = {split: version.purged_in(split) + len(positions.get(split, ())) for split in Split.values}
        examples = _with_stand_ins(version, positions, report)
        rewritten[version] = store_examples(examples, version.source_name, None), purged
        is_latest = version.dataset.pipeline_id is None and version.dataset.versions.first() == version
        if is_latest and purged[Split.TRAIN] < version.train_count:
            left = (placed for placed in _with_stand_ins(version, positions, report) if not is_purged(placed[0]))
            successors[version] = store_examples(left, f"version {version.number}, without what was purged", None)

    leftovers = {version.folder for version in found.versions}
    leftovers |= {file for version in found.rejected for file in version.stored_paths[1:]}
    with transaction.atomic():
        for version, (made, purged) in rewritten.items():
            digests = [*(version.purged or {}).get("digests", ()), version.digest[:12]]  # Stages' rows name them.
            changes = {name: getattr(made, name) for name in _FROM_THE_FILES}
            DatasetVersion.objects.filter(pk=version.pk).update(**changes, purged=purged | {"digests": digests})
        for version, successor in successors.items():
            save_version(successor, version.dataset.name, purge.created_by, version.dataset)
        rejected = [version.rejected["digest"] for version in found.rejected if version.rejected]
        DatasetVersion.objects.filter(rejected__digest__in=rejected).update(rejected=None)
        if purge.position is None:
            Dataset.objects.filter(pk=purge.version.dataset_id).update(archived=True)
            purge.version.dataset.versions.update(import_settings=_BLANK_IMPORT, warnings=[])
        names = sorted(path.relative_to(settings.ENV.home).as_posix() for path in leftovers)
        Purge.objects.filter(pk=purge.pk).update(leftovers=names)


def _with_stand_ins(version: DatasetVersion, positions: Positions, report: Report) -> Iterator[Placed]:
    for split in Split.values:
        examples, purged = ExampleFile(version.path(split)), positions.get(split, ())
        for position, example in enumerate(examples):
            report(f"Rewriting {version}", position / len(examples))
            yield stand_in(split, position) if position in purged else example, split == Split.HELD_OUT
