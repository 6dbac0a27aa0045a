"""Launching, finding and steering runs."""

from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Query
from pydantic import ConfigDict, Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import runs as actions
from webapp.actions.archiving import set_archived
from webapp.actions.run_notes import describe_run
from webapp.api.datasets import DATASETS
from webapp.api.errors import fields_named
from webapp.api.launching import VERSION_FIELDS, JobOut, Key, Priority, launched
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, OptionalName, Sent, found
from webapp.api.rewards import REWARDS
from webapp.api.routing import RuledRouter
from webapp.forms.searching import found_in
from webapp.models import Run, RunState
from webapp.queries.run_specs import spec_for_page
from webapp.queries.runs import run_list
from workers.spec import STARTER_MODEL, RunSpec

router = RuledRouter(tags=["runs"])
RUNS = Run.objects.filter(evaluation=None)


class RunSettings(RunSpec):
    """Those of a RUN.toml. The recipe fills in what is left out. A model may also be `run:12` or `run:12@30`."""

    model_config = ConfigDict(json_schema_extra={"required": ["model"]})


class RunIn(Sent):
    dataset_version_id: Id
    reward_version_id: Id | None = Field(None, description="Objectives that learn from examples need none.")
    settings: RunSettings = Field(examples=[{"model": STARTER_MODEL, "steps": 30}])
    name: OptionalName = ""
    tags: list[str] = []
    notes: str = ""
    priority: Priority = 0


class RunChange(Sent):
    """What is left out stays as it is."""

    name: str | None = None
    tags: list[str] | None = Field(None, description="They replace all that it had.")
    notes: str | None = None
    archived: bool | None = None
    priority: Priority | None = None


class RunOut(JobOut):
    tags: list[str]
    notes: str
    parent_id: int | None = Field(description="The run that it was forked from.")
    sweep_id: int | None
    settings: dict[str, Any] = Field(validation_alias="definition", description="With their defaults filled in.")

    @staticmethod
    def resolve_tags(run: Run) -> list[str]:
        return [tag.name for tag in run.tags.all()]


class RunFilter(Paging):
    q: str = Field("", description="Text in its name or notes.")
    state: RunState | None = None
    tag: str = ""
    dataset_version_id: Id | None = None
    reward_version_id: Id | None = None
    sweep_id: Id | None = None
    created_by: str = Field("", description="A username.")
    archived: bool = False
    order: Literal["oldest", "newest"] = "oldest"


@router.get("/runs", response=Page[RunOut])
@allow(RESEARCHERS)
def list_runs(request: SignedInRequest, wanted: Query[RunFilter]) -> Any:
    equal = wanted.model_dump(include={"state", *VERSION_FIELDS.values(), "sweep_id"}, exclude_none=True)
    runs = _shown().filter(pk__in=run_list(archived=wanted.archived).values("pk"), **equal)
    if wanted.q:
        runs = runs.filter(found_in(wanted.q, "name", "notes"))
    if wanted.tag:
        runs = runs.filter(tags__name=wanted.tag.lower())
    if wanted.created_by:
        runs = runs.filter(created_by__username__iexact=wanted.created_by)
    return page_of(request, runs.order_by("pk" if wanted.order == "oldest" else "-pk"), wanted)


@router.post("/runs", response={201: RunOut})
@allow(RESEARCHERS)
def launch_run(request: SignedInRequest, response: HttpResponse, sent: RunIn, key: Key = None) -> Any:
    """It is checked as the launch form's is, and queued."""

    @transaction.atomic
    def launch() -> Run:
        dataset = found(DATASETS.all, sent.dataset_version_id, "dataset_version_id")
        reward = (
            None if sent.reward_version_id is None else found(REWARDS.all, sent.reward_version_id, "reward_version_id")
        )
        names = {name: f"settings.objective.{name}" for name in type(sent.settings.objective).model_fields}
        with fields_named(names | {name: f"settings.{name}" for name in RunSpec.model_fields} | VERSION_FIELDS):
            spec = spec_for_page(sent.settings)
            run = actions.launch_run(spec, dataset, reward, sent.name, request.user, priority=sent.priority)
        describe_run(run, tags=sent.tags, notes=sent.notes)
        return run

    return found(_shown(), launched(request, response, key, launch))


@router.get("/runs/{int:id}", response=RunOut)
@allow(RESEARCHERS)
def get_run(request: SignedInRequest, id: Id) -> Any:
    return found(_shown(), id)


@router.patch("/runs/{int:id}", response=RunOut)
@allow(RESEARCHERS)
def change_run(request: SignedInRequest, id: Id, change: RunChange) -> Any:
    run = found(RUNS, id)
    with transaction.atomic(), fields_named({name: name for name in RunChange.model_fields}, "archived"):
        describe_run(run, name=change.name, tags=change.tags, notes=change.notes)
        if change.priority is not None:
            actions.set_priority(run, change.priority)
        if change.archived is not None:
            set_archived(run, archived=change.archived)
    return found(_shown(), id)


@router.post("/runs/{int:id}/stop", response=RunOut)
@allow(RESEARCHERS)
def stop_run(request: SignedInRequest, id: Id) -> Any:
    """One that is training saves a checkpoint first. Asking twice is no error."""
    actions.stop_run(found(RUNS, id))
    return found(_shown(), id)


@router.post("/runs/{int:id}/resume", response=RunOut)
@allow(RESEARCHERS)
def resume_run(request: SignedInRequest, id: Id) -> Any:
    """From its last checkpoint."""
    actions.resume_run(found(RUNS, id))
    return found(_shown(), id)


def _shown() -> QuerySet[Run]:
    return RUNS.select_related("created_by").prefetch_related("tags")
