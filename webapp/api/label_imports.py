"""Files of labels, which a worker imports."""

from typing import Any
from uuid import UUID

from ninja import Body, File, Form, Schema, UploadedFile
from pydantic import Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.label_uploads import ImportLabels, stage_labels, start_label_import
from webapp.api.parts import ErrandOut, Id, OptionalName, Sent, check_size, found, progress_of
from webapp.api.routing import RuledRouter
from webapp.forms.label_imports import PREVIEWED_ROWS
from webapp.importers.label_studio.choices import StudioChoices, guessed_fields
from webapp.importers.labels import LabelFile
from webapp.models import LabelUpload
from webapp.queries.queue_settings import reviewable_runs

router = RuledRouter(tags=["labels"])


class LabelImportIn(Sent):
    name: OptionalName = Field("", description="Of the queue. Empty keeps the names in the file.")
    run_id: Id | None = Field(None, description="A run whose reward they may improve. They never enter its audit.")
    skip_bad_rows: bool = Field(False, description="Otherwise one that cannot be read fails the import.")


class ImportedLabelsOut(Schema):
    queue_ids: list[int] = Field(validation_alias="queues")
    item_count: int = Field(validation_alias="items")
    label_count: int = Field(validation_alias="labels")
    rejected_count: int
    rejected: list[dict[str, str]] = Field(description="The first of them.")
    notes: list[str]


class LabelImportOut(ErrandOut):
    id: UUID
    outcome: ImportedLabelsOut | None = Field(description="Once it is done.")


@router.post("/label-imports", response={202: LabelImportOut})
@allow(RESEARCHERS)
def import_label_file(
    request: SignedInRequest,
    file: File[UploadedFile],
    sent: Form[LabelImportIn],
    studio: Body[StudioChoices] = StudioChoices(),  # noqa: B008 - it is frozen.
) -> Any:
    """An export of Gradeloop's or Label Studio's. Whatever `studio` leaves out is guessed, as on the page."""
    check_size(file, "file")
    if sent.run_id is not None:
        found(
            reviewable_runs().filter(archived=False), sent.run_id, "run_id", "current run with scored rollouts and id"
        )
    upload = stage_labels(request.user, file, {})
    name, opened = sent.name, LabelFile(upload.source, PREVIEWED_ROWS)
    if opened.is_label_studio:
        name = name or "Label Studio labels"
        studio = guessed_fields(opened.survey).model_copy(update=studio.model_dump(exclude_unset=True))
    wanted = ImportLabels(upload=upload.pk, name=name, run=sent.run_id, studio=studio, skip_bad_rows=sent.skip_bad_rows)
    start_label_import(upload, wanted, {})
    return get_label_import(request, upload.pk)


@router.get("/label-imports/{uuid:id}", response=LabelImportOut)
@allow(RESEARCHERS)
def get_label_import(request: SignedInRequest, id: UUID) -> Any:
    """One of your own, for two days."""
    upload = found(LabelUpload.objects.filter(created_by=request.user).select_related("errand"), id)
    return {"id": upload.pk, "outcome": upload.outcome} | progress_of(upload.errand, is_done=bool(upload.outcome))
