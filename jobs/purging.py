"""Carries out purges, in an order that lets one which is cut short begin again from the top."""

from pathlib import Path
from typing import Any

from django.conf import settings

from jobs.backups.snapshot import working_folder
from jobs.progress import Progress
from rewards.judges import cache
from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions import purged_rows
from webapp.actions.purged_versions import replace_versions
from webapp.actions.purges import finish_purge, record_extent
from webapp.erasing import entries_of, erase, erase_in_other_homes, files_of
from webapp.models import DatasetVersion, Errand, LabelUpload, Purge, Run, Split, Upload
from webapp.purging.run_folders import Reading, has_mention, scrub_run_folder
from webapp.purging.wanted import Wanted
from webapp.queries.purged_copies import Copies, find_copies
from webapp.queries.purges import extent_of, obstacles
from workers.folder import RunFolder, link_or_copy


def survey(errand: Errand, progress: Progress) -> dict[str, Any]:
    purge = Purge.objects.get(pk=errand.request["purge"])
    record_extent(purge, extent_of(find_copies(purge, progress.report)))
    return {}


def carry_out(errand: Errand, progress: Progress) -> dict[str, Any]:
    # This keeps backups and other purges out, and clears away what a killed backup was holding.
    with working_folder(settings.ENV.folder(".")):
        purge = Purge.objects.get(pk=errand.request["purge"])
        if purge.finished_at:
            return {}
        if purge.leftovers is None:
            _remove_copies(purge, progress)
            purge.refresh_from_db()
        progress.report("Deleting the old files")
        _remove_leftovers(purge)
        cache.forget()
        erase_in_other_homes(cache.cache_path())
        artefacts.sweep()
        progress.report("Compacting the database")
        purged_rows.compact_database()
        finish_purge(purge)
    return {}


HANDLERS = {"find_copies": survey, "purge": carry_out}


def _remove_copies(purge: Purge, progress: Progress) -> None:
    found = find_copies(purge, progress.report)
    if in_the_way := obstacles(extent_of(found)):
        raise Refusal(" ".join(in_the_way))
    additions = set(found.additions.values())
    artefacts.withdraw(*map(settings.ENV.folder, ("datasets", "uploads")), *(run.folder.path for run in found.runs))
    # Files first: a run may be known to have copies only by rows that are about to go.
    for done, run in enumerate(found.runs):
        progress.report("Rewriting runs' files", done / len(found.runs))
        read = Reading(found.versions.get(run.dataset_version, {}), run.objective.split_read, additions)
        scrub_run_folder(run.folder, found.wanted, read, progress.check)
    _scrub_strays(found.wanted, progress)
    purged_rows.delete_rollouts_and_labels(found, progress.report)
    purged_rows.delete_passing_copies(found)
    purged_rows.work_figures_out_again(_run_ids(purge, found))
    purged_rows.redact_quotes(found, progress.report)
    purged_rows.delete_passing_copies(found)  # Again, as people could go on trying the example meanwhile.
    _clear_uploads()
    replace_versions(purge, found, progress.report)


def _run_ids(purge: Purge, found: Copies) -> list[int]:
    return sorted({*(purge.extent.runs if purge.extent else ()), *(run.pk for run in found.runs)})


def _scrub_strays(wanted: Wanted, progress: Progress) -> None:
    """Folders that no row names: a killed import's, or those of a home that has outlived its database."""
    named = {"rejected", *DatasetVersion.objects.values_list("digest", flat=True)}
    strays = [path for path in entries_of(settings.ENV.folder("datasets")) if path.name not in named]
    rejected = DatasetVersion.objects.filter(rejected__isnull=False).values_list("rejected__digest", flat=True)
    named = set(rejected)
    rejected_rows = (path for path in entries_of(settings.ENV.folder("datasets/rejected")) if path.suffix == ".jsonl")
    strays += [path for path in rejected_rows if path.stem not in named]
    for path in strays:
        progress.report("Searching stray files")
        if _mentions(wanted, [file for file in files_of(path) if file == path or file.suffix == ".jsonl"]):
            erase(path)
    named = {key.hex for key in Run.objects.values_list("key", flat=True)}
    for folder in (RunFolder(path) for path in entries_of(settings.ENV.folder("runs")) if path.name not in named):
        if _mentions(wanted, [folder.train_path, folder.held_out_path]):
            scrub_run_folder(folder, wanted, Reading(), progress.check)
            erase(folder.train_path)
            erase(folder.held_out_path)


def _mentions(wanted: Wanted, paths: list[Path]) -> bool:
    return any(has_mention(path, wanted) for path in paths if artefacts.fetch(path).is_file())


def _clear_uploads() -> None:
    """What a killed request left."""
    entries = entries_of(settings.ENV.folder("uploads"))
    entries -= {upload.folder for upload in Upload.objects.all()}
    for path in entries - {upload.source.path for upload in LabelUpload.objects.all()}:
        erase(path)


def _remove_leftovers(purge: Purge) -> None:
    # A run's examples are its version's files under a second name, which would keep the old content.
    for run in Run.objects.filter(dataset_version__purged__isnull=False).select_related("dataset_version"):
        for split, path in ((Split.TRAIN, run.folder.train_path), (Split.HELD_OUT, run.folder.held_out_path)):
            if path.exists():
                erase(path)
                link_or_copy(run.dataset_version.path(split), path)
    for name in purge.leftovers or ():
        # Someone may have imported the same file again since, and that is theirs to purge.
        if not DatasetVersion.objects.filter(digest=Path(name).name).exists():
            erase(settings.ENV.home / name)
