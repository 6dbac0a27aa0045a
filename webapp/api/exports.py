"""A checkpoint's weights as files, and the evidence that goes with them."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from ninja import Query
from pydantic import Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import exports as actions
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import ErrandOut, Id, Sent, Step, found, progress_of
from webapp.api.routing import RuledRouter, returns_file
from webapp.api.runs import RUNS
from webapp.evidence.documents import evidence_report, model_card
from webapp.models import Export, ExportForm, Run
from webapp.views.export_downloads import export_download

router = RuledRouter(tags=["exports"])


class ExportIn(Sent):
    form: ExportForm = Field(description="The adapter alone, or the whole model with it merged in.")
    step: Step | None = Field(None, description="Null is the latest checkpoint's.")


class ExportOut(ErrandOut):
    id: int
    run_id: int
    step: int
    form: ExportForm
    name: str = Field(description="That of its archive, and of the one folder in it.")
    size_bytes: int


@router.get("/runs/{int:id}/exports", response=Page[ExportOut])
@allow(RESEARCHERS)
def list_exports(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return page_of(request, _exports().filter(run=found(RUNS, id)), paging, lambda exports: map(_shown, exports))


@router.post("/runs/{int:id}/exports", response={202: ExportOut})
@allow(RESEARCHERS)
def start_export(request: SignedInRequest, id: Id, sent: ExportIn) -> Any:
    """Asking again gives the same export, and retries one that failed."""
    return get_export(request, actions.start_export(found(RUNS, id), sent.step, sent.form, request.user).pk)


@router.get("/exports/{int:id}", response=ExportOut)
@allow(RESEARCHERS)
def get_export(request: SignedInRequest, id: Id) -> Any:
    return _shown(found(_exports(), id))


@router.delete("/exports/{int:id}", response={204: None})
@allow(RESEARCHERS)
def delete_export(request: SignedInRequest, id: Id) -> None:
    """It frees its disk space, or cancels it. The checkpoint stays."""
    actions.delete_export(found(_exports(), id))


@router.get("/exports/{int:id}/download", openapi_extra=returns_file("application/octet-stream"))
@allow(RESEARCHERS)
def download_export(request: SignedInRequest, id: Id) -> HttpResponseBase:
    """A tar archive, streamed."""
    return export_download(found(_exports(), id))


@router.get("/runs/{int:id}/evidence", openapi_extra=returns_file("text/html"))
@allow(RESEARCHERS)
def download_evidence_report(request: SignedInRequest, id: Id, step: Step | None = None) -> HttpResponseBase:
    """One HTML file that loads nothing. With no step, of the latest checkpoint."""
    run = found(RUNS, id)
    return HttpResponse(evidence_report(run, _or_latest(run, step)))


@router.get("/runs/{int:id}/model-card", openapi_extra=returns_file("text/markdown"))
@allow(RESEARCHERS)
def download_model_card(
    request: SignedInRequest, id: Id, step: Step | None = None, merged: bool = False
) -> HttpResponseBase:
    """Of the adapter, unless `merged` is asked for or there is none."""
    run = found(RUNS, id)
    card = model_card(run, _or_latest(run, step), merged=merged)
    return HttpResponse(card, content_type="text/markdown; charset=utf-8")


def _or_latest(run: Run, step: int | None) -> int:
    latest = run.checkpoints.last()
    return step if step is not None else latest.step if latest else run.step or 1


def _exports() -> QuerySet[Export]:
    return Export.objects.select_related("run", "errand").order_by("pk")


def _shown(export: Export) -> dict[str, Any]:
    own = {name: getattr(export, name) for name in ExportOut.model_fields.keys() - ErrandOut.model_fields.keys()}
    return own | progress_of(export.errand, is_done=export.finished_at is not None)
