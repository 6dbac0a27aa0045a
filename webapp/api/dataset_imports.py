"""Files of examples, which a worker imports."""

from pathlib import PurePath
from typing import Any
from uuid import UUID

from ninja import Body, File, Form, UploadedFile
from pydantic import Field

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import uploads
from webapp.api.dataset_rows import HeldOutPercent, MappingIn
from webapp.api.datasets import DATASETS, DatasetVersionOut
from webapp.api.parts import ErrandOut, Id, OptionalName, Sent, check_size, found, progress_of
from webapp.api.routing import RuledRouter
from webapp.importers.intake import open_held_out
from webapp.importers.opening import Reading, ReadOptions
from webapp.models import Split, Upload
from webapp.queries.previews import preview

router = RuledRouter(tags=["datasets"])


class ImportIn(Sent):
    name: OptionalName = Field("", description="Of a new dataset. Empty is the file's.")
    dataset_id: Id | None = Field(None, description="The dataset to make a new version of.")
    adds_to_latest: bool = Field(False, description="Otherwise these rows replace those of its latest version.")
    held_out_percent: HeldOutPercent = 10


class DatasetImportOut(ErrandOut):
    id: UUID
    version: DatasetVersionOut | None = Field(description="Once it is done.")


@router.post("/dataset-imports", response={202: DatasetImportOut})
@allow(RESEARCHERS)
def import_dataset_file(
    request: SignedInRequest,
    file: File[UploadedFile],
    sent: Form[ImportIn],
    held_out_file: File[UploadedFile | None] = None,
    options: Body[MappingIn] = MappingIn(),  # noqa: B008 - it is frozen.
) -> Any:
    """Any file that the pages take. Rows that cannot be used are set aside, and counted."""
    check_size(file, "file")
    check_size(held_out_file, "held_out_file")
    into = None if sent.dataset_id is None else DATASETS.owner_at(sent.dataset_id, "dataset_id")
    if sent.adds_to_latest and into is None:
        raise Refusal("Name the dataset that these rows are added to.", "dataset_id")
    upload = uploads.stage_upload(request.user, file, held_out_file, into)
    try:
        chosen = _options_for(upload, options)
    except Refusal as refusal:
        uploads.discard_upload(upload)
        raise Refusal(refusal.message, "options") from None
    wanted = uploads.ImportRequest(
        upload=upload.pk,
        name=sent.name or PurePath(upload.title.removesuffix(".gz")).stem,
        options=chosen,
        held_out_percent=0 if held_out_file else sent.held_out_percent,
        adds_to_latest=sent.adds_to_latest,
    )
    uploads.start_import(upload, wanted, {})
    return get_dataset_import(request, upload.pk)


@router.get("/dataset-imports/{uuid:id}", response=DatasetImportOut)
@allow(RESEARCHERS)
def get_dataset_import(request: SignedInRequest, id: UUID) -> Any:
    """One of your own, for two days."""
    upload = found(Upload.objects.filter(created_by=request.user).select_related("errand", "version"), id)
    return {"id": upload.pk, "version": upload.version} | progress_of(upload.errand, is_done=bool(upload.version))


def _options_for(upload: Upload, options: MappingIn) -> ReadOptions:
    """Checked against the start of the files, and with the same default, as on the mapping page."""
    source = upload.sources(Split.TRAIN)[0]
    usual = {"blank_is_missing": Reading(source, options).is_delimited}
    chosen = ReadOptions(**usual | options.model_dump(exclude_unset=True))
    if problem := preview(source, chosen).problem:
        raise Refusal(problem)
    for held_out in upload.sources(Split.HELD_OUT):
        next(open_held_out(held_out, chosen).rows(), None)
    return chosen
