"""Does one pipeline's work in this process, for a command that stands in for a worker."""

import threading
import time
from collections.abc import Callable

from jobs.errands import perform_next_stage
from jobs.ingest import Listener
from jobs.stages.oracle import ScriptedOracle
from jobs.standing_in import train_when_placed
from webapp.actions.advancing import advance
from webapp.actions.attempts import expire_leases
from webapp.actions.errands import tidy_errands
from webapp.actions.pipelines import go_on_early
from webapp.models import Pipeline, PipelineState, Run, RunState, StageState

_POLL_SECONDS = 0.2


def work_until_at_rest(
    pipeline: Pipeline,
    oracle: ScriptedOracle | None = None,
    listener_for: Callable[[Run], Listener | None] = lambda _: None,
    on_change: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = lambda _: None,
) -> None:
    """Until it ends or waits for experts. A worker that is running may take any part of it meanwhile."""
    never = threading.Event()
    while True:
        expire_leases()
        tidy_errands()
        advance(pipeline.pk)
        pipeline.refresh_from_db()
        stage = pipeline.stages.last()
        on_change()
        if stage and oracle and pipeline.is_live and stage.state == StageState.WAITING and stage.queue:
            oracle.answer(stage.queue)
            go_on_early(stage)  # One script cannot fill an overlap of two.
        elif stage is None or pipeline.state != PipelineState.RUNNING:
            return
        elif (
            stage.run
            and stage.run.state == RunState.QUEUED
            and train_when_placed(stage.run.pk, listener_for(stage.run), say)
        ):
            continue
        elif not perform_next_stage(never):
            time.sleep(_POLL_SECONDS)
