"""Moves a pipeline on. All that it goes by is in the database, so anyone may call it, at any time, and again."""

import logging
from typing import Literal

from django.db import InterfaceError, OperationalError
from django.utils import timezone
from pydantic import BaseModel

from webapp.actions.errands import start_errand
from webapp.actions.pipeline_states import locked, move_pipeline
from webapp.models import ErrandState, Pipeline, PipelineState, Run, RunState, Stage, StageState
from webapp.models.pipelines import LIVE, SCORE
from webapp.queries.assignments import open_items
from webapp.queries.rounds import ending, next_place
from webapp.text import storable

logger = logging.getLogger(__name__)

# What a stage's run is doing while its pipeline has nothing to do but follow.
_FOLLOWED = {
    RunState.QUEUED: PipelineState.RUNNING,
    RunState.RUNNING: PipelineState.RUNNING,
    RunState.STOPPING: PipelineState.RUNNING,
    RunState.WAITING: PipelineState.WAITING,
}


class PerformStage(BaseModel):
    kind: Literal["perform_stage"] = "perform_stage"
    stage: int


def advance_pipelines() -> None:
    for pipeline in Pipeline.objects.filter(state__in=LIVE):
        # Looked at first without the lock, which on SQLite would hold up every other writer.
        if _holding_state(pipeline.stages.last()) != pipeline.state:
            advance(pipeline.pk)


def advance(pipeline_id: int) -> None:
    """One that cannot be moved on fails. Left live, it would be tried for ever, and hold up all the others."""
    try:
        _advance(pipeline_id)
    except (OperationalError, InterfaceError):  # The database is busy or away, which passes.
        raise
    except Exception as error:
        logger.exception("Pipeline %d could not go on", pipeline_id)
        with locked(pipeline_id) as pipeline:
            if pipeline.is_live:
                move_pipeline(pipeline, PipelineState.FAILED, f"It met an unexpected error: {error}")


def _advance(pipeline_id: int) -> None:
    with locked(pipeline_id) as pipeline:
        if not pipeline.is_live:
            return
        stage = pipeline.stages.last()
        if state := _holding_state(stage):
            move_pipeline(pipeline, state)
        elif stage is None or stage.is_over:
            _begin_next(pipeline, stage)
        elif stage.state == StageState.FAILED:
            move_pipeline(pipeline, PipelineState.FAILED, f"“{stage.name}” failed. {stage.reason}")
        elif stage.state == StageState.WORKING and stage.errand and stage.errand.state == ErrandState.FAILED:
            _fail(pipeline, stage, stage.errand.error)
        elif stage.state == StageState.RUNNING and stage.run and stage.run.state == RunState.FAILED:
            _fail(pipeline, stage, _failure_of(stage.run))
        elif stage.state == StageState.RUNNING and stage.run and stage.run.state == RunState.STOPPED:
            move_pipeline(pipeline, PipelineState.STOPPED, f"The run of “{stage.name}” was stopped.")
        else:
            stage.released = stage.released or stage.state == StageState.WAITING
            perform(pipeline, stage)


def perform(pipeline: Pipeline, stage: Stage) -> None:
    """Has a worker perform the stage from the top. What its run and its experts have done is not done again."""
    stage.errand = start_errand(PerformStage(stage=stage.pk), pipeline.created_by)
    stage.state, stage.reason, stage.ended_at = StageState.WORKING, "", None
    stage.save()
    move_pipeline(pipeline, PipelineState.RUNNING)


def _holding_state(stage: Stage | None) -> PipelineState | None:
    """The pipeline's state while its current stage is still under way. None once there is something to do."""
    if stage is None:
        return None
    if stage.state == StageState.WORKING and stage.errand and stage.errand.is_pending:
        return PipelineState.RUNNING
    if stage.state == StageState.RUNNING and stage.run:
        return _FOLLOWED.get(RunState(stage.run.state))
    if stage.state == StageState.WAITING and stage.queue and not stage.released and open_items(stage.queue).exists():
        return PipelineState.WAITING
    return None


def _begin_next(pipeline: Pipeline, last: Stage | None) -> None:
    place = next_place(pipeline, last)
    if place is None:
        move_pipeline(pipeline, *ending(pipeline))
        return
    round_number, position = place
    method = pipeline.spec.stages[position] if position < len(pipeline.spec.stages) else None
    stage = pipeline.stages.create(
        round=round_number,
        position=position,
        name=method.name if method else SCORE,
        definition=method and storable(method.model_dump(mode="json")),
    )
    perform(pipeline, stage)


def _failure_of(run: Run) -> str:
    instead = (
        " In a pipeline, “Change settings” takes the place of a clone." if "clone" in run.advice.casefold() else ""
    )
    return f"{run.reason}\n{run.advice}{instead}".strip()


def _fail(pipeline: Pipeline, stage: Stage, reason: str) -> None:
    stage.state, stage.reason, stage.ended_at = StageState.FAILED, reason, timezone.now()
    stage.save()
    move_pipeline(pipeline, PipelineState.FAILED, f"“{stage.name}” failed. {reason}")
