"""The workers, and the queue of runs that wait for them."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.runs import set_priority
from webapp.api.launching import Priority
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, Sent, found
from webapp.api.routing import RuledRouter
from webapp.models.workers import DeviceKind
from webapp.queries.run_queue import queued_runs, run_queue
from webapp.queries.workers import DeviceUse, WorkerUse, worker_uses
from webapp.scheduling import Place

router = RuledRouter(tags=["workers"])


class DeviceOut(BaseModel):
    name: str = Field(description="The same under every worker that can see it.")
    label: str
    kind: DeviceKind
    memory_bytes: int | None
    free_bytes: int | None
    filled: bool = Field(description="Another program has taken too much of its memory for a run to be given it.")
    run_id: int | None = Field(description="The run or evaluation that holds it.")


class WorkerOut(BaseModel):
    name: str
    host: str
    address: str = Field(description="By which other hosts reach it. Empty if they cannot.")
    state: Literal["ready", "leaving", "silent"]
    heard_at: datetime
    only_run_id: int | None = Field(description="For `gradeloop train`, which takes no other run.")
    devices: list[DeviceOut]


class PlaceOut(BaseModel):
    run_id: int = Field(description="A run's id, or an evaluation's.")
    name: str
    priority: int
    queued_at: datetime
    devices: int
    sampler_devices: int
    fits: bool = Field(description="False if these workers could not take it even when idle.")
    waits_because: str = Field(description="Empty if it is about to start.")


class PlaceChange(Sent):
    priority: Priority


@router.get("/workers", response=Page[WorkerOut])
@allow(RESEARCHERS)
def list_workers(request: SignedInRequest, paging: Query[Paging]) -> Any:
    """By name, with silent ones last."""
    return page_of(request, worker_uses(), paging, lambda uses: map(_worker, uses))


@router.get("/workers/queue", response=Page[PlaceOut])
@allow(RESEARCHERS)
def list_queued_runs(request: SignedInRequest, paging: Query[Paging]) -> Any:
    """From the head of the queue."""
    return page_of(request, list(run_queue()), paging, lambda places: map(_place, places))


@router.patch("/workers/queue/{int:id}", response={204: None})
@allow(RESEARCHERS)
def change_queued_run(request: SignedInRequest, id: Id, change: PlaceChange) -> Any:
    """Of a run or an evaluation."""
    set_priority(found(queued_runs(), id, noun="queued run"), change.priority)


def _worker(use: WorkerUse) -> dict[str, Any]:
    named = {name: getattr(use.worker, name) for name in ("name", "host", "address", "heard_at", "only_run_id")}
    return named | {"state": use.state, "devices": [_device(each) for each in use.devices]}


def _device(use: DeviceUse) -> dict[str, Any]:
    return vars(use.device) | {"filled": use.is_filled, "run_id": use.run.pk if use.run else None}


def _place(place: Place) -> PlaceOut:
    return PlaceOut(
        run_id=place.run.pk,
        name=place.run.name,
        priority=place.run.priority,
        queued_at=place.run.queued_at,
        devices=place.demand.training,
        sampler_devices=place.demand.serving,
        fits=place.fits,
        waits_because=place.waits_because,
    )
