"""What a run has produced: metrics, held-out scores, checkpoints and rollouts."""

from datetime import datetime
from typing import Any

from django.db.models import BigIntegerField, Value
from django.db.models.functions import Coalesce
from ninja import Query, Schema
from ninja.errors import HttpError
from pydantic import Field

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.checkpoints import no_checkpoint, set_pinned
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, Sent, Step, found
from webapp.api.rollouts import RolloutFilters, RolloutOut, page_of_rollouts
from webapp.api.routing import RuledRouter
from webapp.api.runs import RUNS
from webapp.models import Checkpoint, Split

router = RuledRouter(tags=["runs"])


class MetricsOut(Schema):
    step: int
    seconds: float
    values: dict[str, Any] = Field(description="By name, such as `reward`. What was not measured is absent or null.")


class FromStep(Paging):
    from_step: Step = Field(0, description="To follow a run, ask from the step after the last that you have.")


class HeldOutScoreOut(Schema):
    step: int = Field(description="0 is the model that it began from.")
    reward: float | None
    terms: dict[str, float | None]
    examples: int
    unscored: int
    hidden_accuracy: float | None
    reward_version_id: int | None = Field(validation_alias="scored_by_id")


class CheckpointOut(Schema):
    step: int
    model: str = Field(description="What an evaluation or a launch names it by.")
    size_bytes: int
    pinned: bool
    best: bool
    created_at: datetime

    @staticmethod
    def resolve_model(checkpoint: Checkpoint) -> str:
        return f"run:{checkpoint.run_id}@{checkpoint.step}"


class Pinning(Sent):
    pinned: bool


class RunRolloutFilters(RolloutFilters):
    split: Split | None = None
    from_step: Step | None = None
    to_step: Step | None = None


@router.get("/runs/{int:id}/metrics", response=Page[MetricsOut])
@allow(RESEARCHERS)
def list_metrics(request: SignedInRequest, id: Id, wanted: Query[FromStep]) -> Any:
    """One row a step."""
    return page_of(request, found(RUNS, id).metrics.filter(step__gte=wanted.from_step), wanted)


@router.get("/runs/{int:id}/held-out-scores", response=Page[HeldOutScoreOut])
@allow(RESEARCHERS)
def list_held_out_scores(request: SignedInRequest, id: Id, wanted: Query[FromStep]) -> Any:
    run = found(RUNS, id)
    scored_by = Coalesce("reward_version", Value(run.reward_version_id), output_field=BigIntegerField())
    scores = run.held_out_scores.filter(step__gte=wanted.from_step).annotate(scored_by_id=scored_by)
    return page_of(request, scores, wanted)


@router.get("/runs/{int:id}/checkpoints", response=Page[CheckpointOut])
@allow(RESEARCHERS)
def list_checkpoints(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return page_of(request, found(RUNS, id).checkpoints.all(), paging)


@router.patch("/runs/{int:id}/checkpoints/{int:step}", response=CheckpointOut)
@allow(RESEARCHERS)
def pin_checkpoint(request: SignedInRequest, id: Id, step: Step, change: Pinning) -> Any:
    """A pinned one is kept, however many come after it."""
    run = found(RUNS, id)
    checkpoint = run.checkpoints.filter(step=step).first()
    if checkpoint is None:
        raise HttpError(404, no_checkpoint(run, step).message)
    set_pinned(run, step, pinned=change.pinned)
    checkpoint.pinned = change.pinned
    return checkpoint


@router.get("/runs/{int:id}/rollouts", response=Page[RolloutOut])
@allow(RESEARCHERS)
def list_rollouts(request: SignedInRequest, id: Id, wanted: Query[RunRolloutFilters]) -> Any:
    """The groups that were kept, which are a sample of each step's."""
    return page_of_rollouts(request, found(RUNS, id), wanted)
