"""Runs a pipeline's file here and now, until it ends or waits for experts."""

import json
from functools import partial
from pathlib import Path

from jobs.cli.foreground import Reporter, until_interrupted
from jobs.cli.interrupts import Interrupts
from jobs.cli.startup import say
from jobs.stages.following import work_until_at_rest
from jobs.stages.oracle import ScriptedOracle
from rewards.refusals import Refusal
from webapp.actions.pipeline_files import import_pipeline_from_disk
from webapp.actions.pipelines import launch_pipeline, stop_pipeline
from webapp.models import Pipeline, PipelineState, Stage
from webapp.queries.assignments import labels_spent
from webapp.queries.rewards import ready_to_score
from webapp.queries.rounds import pipeline_result
from workers.methods.stages.slot import START


def train_pipeline(path: Path, *, scripted_oracle: bool) -> int:
    imported = import_pipeline_from_disk(path)
    if scripted_oracle and START not in imported.rewards:
        raise Refusal("The scripted oracle judges replies with the pipeline's reward. Give the pipeline one.")
    oracle = ScriptedOracle(ready_to_score(imported.rewards[START].spec)) if scripted_oracle else None
    interrupts = Interrupts()
    pipeline = launch_pipeline(imported.file.spec, imported.datasets, imported.rewards, imported.file.inputs.name or "")
    dataset = pipeline.dataset_version
    say(f"Pipeline {pipeline.pk}: {dataset.train_count:,} training and {dataset.held_out_count:,} held-out examples.")
    for warning in dataset.warnings:
        say(f"Warning: {warning}")
    until_interrupted(partial(_work, pipeline.pk, oracle), partial(stop_pipeline, pipeline), interrupts)

    pipeline.refresh_from_db()
    result = pipeline_result(pipeline)
    print(json.dumps(result), flush=True)
    stage, to_go_on = pipeline.stages.latest("pk"), f"start `gradeloop up` and open pipeline {pipeline.pk}"
    if pipeline.state == PipelineState.WAITING:
        say(_waiting(stage))
        say(f"To go on, {to_go_on}.")
        return 0
    if pipeline.state == PipelineState.FAILED:
        log = (
            f"\nThe log is {stage.run.folder.log_path(stage.run.attempt_number)}"
            if stage.run and stage.run.reason
            else ""
        )
        raise Refusal(f"{pipeline.reason}{log}\nTo try again without repeating what has finished, {to_go_on}.")
    if pipeline.state != PipelineState.SUCCEEDED:
        cause = f" {stage.run.reason}" if stage.run and stage.run.reason else ""
        raise Refusal(f"Stopped at “{stage}”.{cause} To go on, {to_go_on}.")
    if pipeline.reason:
        say(pipeline.reason)
    if result["checkpoint"]:
        say(f"The trained weights are in {result['checkpoint']}")
    return 0


def _work(pipeline_id: int, oracle: ScriptedOracle | None) -> None:
    pipeline = Pipeline.objects.get(pk=pipeline_id)
    work_until_at_rest(pipeline, oracle, Reporter, _StageReporter(pipeline), say)


class _StageReporter:
    """Names each stage as it begins, and says what came of it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._begun = self._ended = 0

    def __call__(self) -> None:
        for stage in self._pipeline.stages.filter(pk__gt=self._ended):
            if stage.pk > self._begun:
                say(f"== {stage}")
                self._begun = stage.pk
            if stage.is_over:
                say(_outcome(stage))
                self._ended = stage.pk


def _outcome(stage: Stage) -> str:
    if stage.reason:
        return f"Skipped. {stage.reason}"
    facts = [*stage.facts, *([("Rows made", stage.dataset_version.train_count)] if stage.dataset_version else [])]
    told = (
        f"{label}: {value:.3f}" if isinstance(value, float) else f"{label}: {value}".rstrip(".")
        for label, value in facts
    )
    return "Done. " + "".join(f"{fact}. " for fact in told).strip()


def _waiting(stage: Stage) -> str:
    if stage.queue and not stage.released:
        return f"Waiting for experts: “{stage}” has {labels_spent(stage.queue):,} of {stage.queue.budget:,} labels."
    return f"The run of “{stage}” is paused for experts. {stage.run.reason if stage.run else ''}"
