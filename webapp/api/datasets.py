"""Stored datasets, their versions and their examples."""

from itertools import islice
from typing import Any

from django.http import HttpResponseBase
from ninja import Query, Schema
from pydantic import Field

from rewards.criteria import Criterion
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.api.dataset_rows import DatasetIn, RowsIn, import_rows
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, found
from webapp.api.routing import RuledRouter, returns_file
from webapp.api.versions import Archiving, NamedFilter, NamedOut, VersionOut, Versions
from webapp.models import DatasetVersion, Split
from webapp.queries.datasets import MOST_MATCHES, examples_at, exported_version, find_positions
from webapp.stored.rejected import rejected_rows
from webapp.views.downloads import streamed_download

router = RuledRouter(tags=["datasets"])
DATASETS = Versions(DatasetVersion, "dataset")


class DatasetVersionOut(VersionOut):
    dataset_id: int
    source_name: str
    train_count: int
    held_out_count: int
    rejected_count: int = Field(description="Rows of the file that could not be used.")
    column_counts: dict[str, int] = Field(description="How many training examples have a value under each name.")
    warnings: list[Any]

    @staticmethod
    def resolve_rejected_count(version: DatasetVersion) -> int:
        return version.rejected["count"] if version.rejected else 0


class ExampleOut(Schema):
    index: int = Field(description="Its position in its split, from 0. Rollouts give it as `example_index`.")
    prompt: list[dict[str, Any]]
    reference: str | None
    rubric: list[Criterion]
    fields: dict[str, Any]


class ExampleFilter(Paging):
    split: Split = Split.TRAIN
    q: str = Field("", description=f"Text to find. The first {MOST_MATCHES:,} matches are listed.")


class RejectedRowOut(Schema):
    place: str
    reason: str
    row: Any


@router.get("/datasets", response=Page[NamedOut[DatasetVersionOut]])
@allow(RESEARCHERS)
def list_datasets(request: SignedInRequest, wanted: Query[NamedFilter]) -> Any:
    return DATASETS.page_of_owners(request, wanted)


@router.get("/datasets/{int:id}", response=NamedOut[DatasetVersionOut])
@allow(RESEARCHERS)
def get_dataset(request: SignedInRequest, id: Id) -> Any:
    return DATASETS.with_latest(id)


@router.patch("/datasets/{int:id}", response=NamedOut[DatasetVersionOut])
@allow(RESEARCHERS)
def archive_dataset(request: SignedInRequest, id: Id, change: Archiving) -> Any:
    return DATASETS.archive(id, change)


@router.get("/datasets/{int:id}/versions", response=Page[DatasetVersionOut])
@allow(RESEARCHERS)
def list_dataset_versions(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return DATASETS.page_of_versions(request, id, paging)


@router.post("/datasets", response={201: DatasetVersionOut})
@allow(RESEARCHERS)
def create_dataset(request: SignedInRequest, sent: DatasetIn) -> Any:
    """From JSON rows. One that cannot be used refuses them all."""
    return import_rows(sent, sent.name, request.user)


@router.post("/datasets/{int:id}/versions", response={201: DatasetVersionOut})
@allow(RESEARCHERS)
def create_dataset_version(request: SignedInRequest, id: Id, sent: RowsIn) -> Any:
    """The same examples as the latest version's give that version."""
    return import_rows(sent, "", request.user, into=DATASETS.owner_at(id))


@router.get("/dataset-versions/{int:id}", response=DatasetVersionOut)
@allow(RESEARCHERS)
def get_dataset_version(request: SignedInRequest, id: Id) -> Any:
    return found(DATASETS.all, id)


@router.get("/dataset-versions/{int:id}/examples", response=Page[ExampleOut])
@allow(RESEARCHERS)
def list_examples(request: SignedInRequest, id: Id, wanted: Query[ExampleFilter]) -> Any:
    version = found(DATASETS.all, id)

    def read(positions: list[int]) -> list[dict[str, Any]]:
        return [each.model_dump() | {"index": at} for at, each in examples_at(version, wanted.split, positions)]

    return page_of(request, find_positions(version, wanted.split, "", wanted.q), wanted, read)


@router.get("/dataset-versions/{int:id}/rejected", response=Page[RejectedRowOut])
@allow(RESEARCHERS)
def list_rejected_rows(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    version = found(DATASETS.all, id)

    def read(positions: range) -> Any:
        return islice(rejected_rows(version.rejected_path, positions[0]), len(positions)) if positions else ()

    return page_of(request, range(DatasetVersionOut.resolve_rejected_count(version)), paging, read)


@router.get("/dataset-versions/{int:id}/download", openapi_extra=returns_file("application/octet-stream"))
@allow(RESEARCHERS)
def download_dataset(request: SignedInRequest, id: Id) -> HttpResponseBase:
    """Both splits, as JSON lines that import unchanged."""
    version = found(DATASETS.all, id)
    return streamed_download(version.file_name("all"), exported_version(version))
