"""Files on their way to being a dataset version. Workers download and import them, as errands."""

import shutil
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions.datasets import save_version, store_version
from webapp.actions.errands import cancel_errand, start_errand, update_errand
from webapp.importers.hub import HubChoice, download_files
from webapp.importers.intake import Intake, Report
from webapp.importers.opening import Reading, ReadOptions
from webapp.importers.table import Source
from webapp.models import Dataset, Errand, Split, Upload, User
from webapp.text import storable

_UPLOAD_LIFE = timedelta(days=2)


class DownloadRequest(BaseModel):
    kind: Literal["download_dataset"] = "download_dataset"
    upload: UUID


class ImportRequest(BaseModel):
    kind: Literal["import_dataset"] = "import_dataset"
    upload: UUID
    name: str
    options: ReadOptions
    held_out_percent: float
    adds_to_latest: bool = False


def stage_upload(user: User, file: UploadedFile, held_out_file: UploadedFile | None, dataset: Dataset | None) -> Upload:
    files = {Split.TRAIN: [file], Split.HELD_OUT: [held_out_file] if held_out_file else []}
    names = {split.value: [storable(each.name) for each in uploaded] for split, uploaded in files.items()}
    upload = _new_upload(user, dataset, title=names[Split.TRAIN][0], file_names=names, has_files=True)
    for split, field in ((Split.TRAIN, "file"), (Split.HELD_OUT, "held_out_file")):
        for uploaded, source in zip(files[split], upload.sources(split), strict=True):
            try:
                Reading(save_upload(uploaded, source.path), ReadOptions())
            except Refusal as refusal:
                shutil.rmtree(upload.folder)
                raise Refusal(refusal.message, field) from None
    try:
        artefacts.publish(upload.folder)
    except artefacts.StoreError:
        shutil.rmtree(upload.folder)
        raise
    upload.save()
    return upload


def save_upload(uploaded: UploadedFile, path: Path) -> Source:
    with path.open("wb") as target:
        target.writelines(uploaded.chunks())
    return Source(path, uploaded.name or path.name)


def stage_hub_dataset(user: User, choice: HubChoice, dataset: Dataset | None) -> Upload:
    names = {Split.TRAIN.value: choice.train_files, Split.HELD_OUT.value: choice.held_out_files}
    hub = choice.model_dump(exclude={"train_files", "held_out_files"})
    upload = _new_upload(user, dataset, title=choice.name, file_names=storable(names), hub=storable(hub))
    upload.save()
    start_download(upload)
    return upload


def start_download(upload: Upload) -> None:
    _start(upload, DownloadRequest(upload=upload.pk))


def start_import(upload: Upload, request: ImportRequest, choices: dict[str, Any]) -> None:
    """`choices` fill the form again if the import fails or is cancelled."""
    _start(upload, request, choices=storable(choices))


def download_upload(errand: Errand, report: Report) -> None:
    upload = _upload_of(errand)
    assert upload.hub
    upload.folder.mkdir(exist_ok=True)
    sources = [source for split in Split for source in upload.sources(split)]
    download_files(upload.hub["name"], upload.hub["revision"], sources, settings.ENV.max_upload_mb, report)
    Reading(sources[0], ReadOptions())
    artefacts.publish(upload.folder)
    if not Upload.objects.filter(pk=upload.pk).update(has_files=True):
        _delete_files(upload)  # It was discarded meanwhile.


def import_upload(errand: Errand, report: Report) -> None:
    upload, request = _upload_of(errand), ImportRequest.model_validate(errand.request)
    if upload.version_id is None:  # Otherwise a worker saved it, and died before it could say so.
        train, held_out = (upload.sources(split) for split in (Split.TRAIN, Split.HELD_OUT))
        latest = upload.dataset.versions.first() if upload.dataset and request.adds_to_latest else None
        intake = Intake(train, held_out, request.options, request.held_out_percent)
        version = store_version(intake, report, keep_rejected=True, adding_to=latest)
        version.source_name, version.hub = upload.title, upload.hub
        with transaction.atomic():
            # This locks the errand's row, so a cancellation or a second worker comes wholly before or wholly after.
            if not update_errand(errand):
                return
            saved = save_version(version, request.name, upload.created_by, upload.dataset)
            if latest and saved.number > latest.number + 1:
                raise Refusal(f"Someone saved a version after {latest} in the meantime. Import again to add to theirs.")
            Upload.objects.filter(pk=upload.pk).update(version=saved)
    _delete_files(upload)


def stop_upload(upload: Upload) -> None:
    if upload.errand:
        cancel_errand(upload.errand)


def discard_upload(upload: Upload) -> None:
    stop_upload(upload)
    _delete_files(upload)
    upload.delete()


def _delete_files(upload: Upload) -> None:
    artefacts.remove(upload.folder)
    shutil.rmtree(upload.folder, ignore_errors=True)


def discard_abandoned_uploads() -> None:
    for old in Upload.objects.filter(created_at__lt=timezone.now() - _UPLOAD_LIFE):
        if not old.is_busy:
            discard_upload(old)


def _new_upload(user: User, dataset: Dataset | None, **values: Any) -> Upload:
    discard_abandoned_uploads()
    upload = Upload(created_by=user, dataset=dataset, **values)
    upload.folder.mkdir()
    return upload


@transaction.atomic
def _start(upload: Upload, request: BaseModel, **changes: Any) -> None:
    # A form that is sent twice starts one errand.
    current = Upload.objects.select_for_update().filter(pk=upload.pk, version=None).first()
    if current and not current.is_busy:
        Upload.objects.filter(pk=upload.pk).update(errand=start_errand(request, upload.created_by), **changes)


def _upload_of(errand: Errand) -> Upload:
    upload = Upload.objects.filter(pk=errand.request["upload"]).first()
    if upload is None:
        raise Refusal("The upload was discarded.")
    return upload
