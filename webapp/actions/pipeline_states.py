"""Changes of a pipeline's state. Whoever changes a pipeline or its stages locks its row first."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from rewards.redaction import redact
from webapp.actions.announcements import announce_pipeline
from webapp.models import Pipeline, PipelineState, Run, Stage, StageState
from webapp.text import storable


@contextmanager
def locked(pipeline_id: int) -> Iterator[Pipeline]:
    with transaction.atomic():
        yield Pipeline.objects.select_for_update().get(pk=pipeline_id)


def move_pipeline(pipeline: Pipeline, state: PipelineState, reason: str = "") -> None:
    reason = redact(reason)
    if (pipeline.state, pipeline.reason) != (state, reason):
        is_news = pipeline.state != state
        pipeline.state, pipeline.reason = state, storable(reason)
        pipeline.archived = pipeline.archived and not pipeline.is_live
        pipeline.save(update_fields=["state", "reason", "archived"])
        if is_news:
            announce_pipeline(pipeline)


def revive_pipeline_of(run: Run) -> None:
    """A stage's run that is resumed from its own page takes its pipeline with it."""
    for stage in Stage.objects.filter(run=run):
        with locked(stage.pipeline_id) as pipeline:
            unfinished = pipeline.stages.filter(run=run, state__in=[StageState.RUNNING, StageState.FAILED])
            if not Run.objects.get(pk=run.pk).has_ended and unfinished.update(
                state=StageState.RUNNING, reason="", ended_at=None
            ):
                move_pipeline(pipeline, PipelineState.RUNNING)
