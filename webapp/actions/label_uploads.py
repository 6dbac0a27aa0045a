"""A file of labels on its way in. A worker imports it, as an errand."""

from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions.errands import cancel_errand, start_errand, update_errand
from webapp.actions.label_imports import LabelImport
from webapp.actions.uploads import save_upload
from webapp.importers.intake import Report
from webapp.importers.label_studio.choices import StudioChoices
from webapp.importers.labels import LabelFile
from webapp.models import Errand, LabelUpload, Run, User
from webapp.text import storable

_UPLOAD_LIFE = timedelta(days=2)


class ImportLabels(BaseModel):
    kind: Literal["import_labels"] = "import_labels"
    upload: UUID
    name: str = ""  # Empty keeps the names in the file.
    run: int | None = None
    studio: StudioChoices = StudioChoices()
    skip_bad_rows: bool = False


def discard_abandoned_labels() -> None:
    for old in LabelUpload.objects.filter(created_at__lt=timezone.now() - _UPLOAD_LIFE):
        if not old.is_busy:
            discard_labels(old)


def stage_labels(user: User, file: UploadedFile, choices: dict[str, Any]) -> LabelUpload:
    discard_abandoned_labels()
    upload = LabelUpload(created_by=user, title=storable(file.name or "labels")[-255:], choices=storable(choices))
    try:
        LabelFile(save_upload(file, upload.path))
        artefacts.publish(upload.path)
    except Refusal as refusal:
        upload.path.unlink()
        raise Refusal(refusal.message, "file") from None
    upload.save()
    return upload


@transaction.atomic
def start_label_import(upload: LabelUpload, request: ImportLabels, choices: dict[str, Any]) -> None:
    # A form that is sent twice starts one errand.
    current = LabelUpload.objects.select_for_update().filter(pk=upload.pk, outcome__isnull=True).first()
    if current and not current.is_busy:
        errand = start_errand(request, upload.created_by)
        LabelUpload.objects.filter(pk=upload.pk).update(errand=errand, choices=storable(choices))


def import_labels(errand: Errand, report: Report) -> None:
    request = ImportLabels.model_validate(errand.request)
    upload = LabelUpload.objects.filter(pk=request.upload).first()
    if upload is None:
        raise Refusal("The upload was discarded.")
    if upload.outcome is None:  # Otherwise a worker saved it, and died before it could say so.
        read = LabelFile(upload.source).read(request.studio, report)
        if read.rejected and not (request.skip_bad_rows and read.items):
            named = " ".join(f"{row.place.capitalize()}: {row.reason}" for row in read.rejected[:5])
            advice = "Mend the file, or choose to leave such rows out." if read.items else "No row can be used."
            raise Refusal(f"Rows that cannot be read: {read.rejected_count:,}. {named} {advice}")
        report("Saving the labels", None)
        saving = LabelImport(read.items, request.name, Run.objects.filter(pk=request.run or 0).first())
        with transaction.atomic():
            # This locks the errand's row, so a cancellation or a second worker comes wholly before or wholly after.
            if not update_errand(errand):
                return
            outcome = saving.save(upload.created_by)
            outcome["notes"] += read.notes
            rejected = [{"place": row.place, "reason": row.reason, "row": str(row.row)[:400]} for row in read.rejected]
            outcome |= {"rejected": rejected, "rejected_count": read.rejected_count}
            LabelUpload.objects.filter(pk=upload.pk).update(outcome=storable(outcome))
    artefacts.remove(upload.path)
    upload.path.unlink(missing_ok=True)


def discard_labels(upload: LabelUpload) -> None:
    if upload.errand:
        cancel_errand(upload.errand)
    artefacts.remove(upload.path)
    upload.path.unlink(missing_ok=True)
    upload.delete()
