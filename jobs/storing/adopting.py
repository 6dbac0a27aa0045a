"""Puts in the store what a home has from before there was one."""

from collections.abc import Callable, Iterator
from pathlib import Path

from django.conf import settings

from jobs.storing.changes import lasting_files
from webapp import artefacts
from webapp.artefacts.cache import is_being_written
from webapp.artefacts.index import local_files, stamps_under
from webapp.artefacts.removal import heed_removals
from webapp.models import DatasetVersion, Export, LabelUpload, Run, Upload


def store_home(say: Callable[[str], None]) -> int:
    """Returns how many files it sent. Only models are sent again, since a cache's other copies may be out of date."""
    heed_removals()
    sent = 0
    for path, files in _unstored():
        if files:
            say(f"Storing {path.relative_to(settings.ENV.home)}")
            sent += artefacts.publish(*files)
    return sent


def _unstored() -> Iterator[tuple[Path, list[Path]]]:
    for path in _named_by_the_database():
        if not artefacts.exists(path):
            yield path, list(local_files(path))
    for run in Run.objects.all():
        if not (artefacts.exists(run.folder.path) or is_being_written(run.folder.path)):
            yield run.folder.path, list(lasting_files(run.folder.path))
    for model in sorted(settings.ENV.folder("models").iterdir()):
        stored = stamps_under(model)
        # A copy that is older than the store's is only this home's cache, out of date.
        yield model, [file for file in local_files(model) if file.stat().st_mtime_ns >= stored.get(file, (0, 0))[1]]


def _named_by_the_database() -> Iterator[Path]:
    for version in DatasetVersion.objects.all():
        yield from version.stored_paths
    yield from (upload.folder for upload in Upload.objects.filter(version=None))
    yield from (upload.path for upload in LabelUpload.objects.filter(outcome__isnull=True))
    yield from (export.path for export in Export.objects.exclude(finished_at=None))
