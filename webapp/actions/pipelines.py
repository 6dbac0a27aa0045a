"""What people do to pipelines."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from rewards.refusals import Refusal
from webapp.actions.advancing import advance, perform
from webapp.actions.checkpoints import hold_named_checkpoints
from webapp.actions.errands import cancel_errand
from webapp.actions.pipeline_states import locked, move_pipeline
from webapp.actions.queues import change_queue
from webapp.actions.runs import resume_run, stop_run
from webapp.models import DatasetVersion, Pipeline, PipelineState, RewardVersion, Run, RunState, Stage, StageState, User
from webapp.pipeline_checks import check_amendment, check_pipeline
from webapp.purge_checks import require_unpurged
from webapp.queries.rounds import next_place
from webapp.text import storable
from workers.methods.stages.slot import START
from workers.staging.spec import SHARED, PipelineSpec


@transaction.atomic
def launch_pipeline(
    spec: PipelineSpec,
    datasets: Mapping[str, DatasetVersion],
    rewards: Mapping[str, RewardVersion],
    name: str = "",
    user: User | None = None,
) -> Pipeline:
    """The main dataset, and the main reward if there is one, are under the name START."""
    require_unpurged(datasets.values(), rewards.values())
    check_pipeline(spec, datasets, rewards)
    model = spec.model.rstrip("/").rpartition("/")[2]
    pipeline = Pipeline.objects.create(
        name=storable(name or f"{model} on {datasets[START].dataset.name}")[:120],
        created_by=user,
        definition=_definition(spec),
        dataset_version=datasets[START],
        reward_version=rewards.get(START),
    )
    for field, versions in (("dataset_version", datasets), ("reward_version", rewards)):
        for wire, version in versions.items():
            if wire != START:
                pipeline.inputs.create(name=wire, **{field: version})
    hold_named_checkpoints(pipeline)
    advance(pipeline.pk)
    return pipeline


def stop_pipeline(pipeline: Pipeline) -> None:
    """Its run saves a checkpoint. Its queue stays open, so experts lose nothing. Asking twice is no error."""
    with locked(pipeline.pk) as pipeline:
        if not pipeline.is_live:
            return
        move_pipeline(pipeline, PipelineState.STOPPED)
        if stage := pipeline.stages.last():
            if stage.errand:
                cancel_errand(stage.errand)
            if stage.run:
                stop_run(stage.run)


def resume_pipeline(pipeline: Pipeline) -> None:
    """Goes on with a stopped pipeline, or tries a failed stage again. Stages that have finished are not repeated."""
    with locked(pipeline.pk) as pipeline:
        made = DatasetVersion.objects.filter(dataset__pipeline=pipeline)
        require_unpurged([*pipeline.datasets.values(), *made], pipeline.rewards.values())
        stage = pipeline.stages.last()
        if stage and stage.is_over and not pipeline.is_live and next_place(pipeline, stage) is None:
            raise Refusal("It has no stage left to run. Give it more rounds, or clone it.")
        move_pipeline(pipeline, PipelineState.RUNNING)
        hold_named_checkpoints(pipeline)
        if stage and not stage.is_over and stage.run and stage.run.state != RunState.SUCCEEDED:
            resume_run(stage.run)
            Stage.objects.filter(pk=stage.pk).update(state=StageState.RUNNING, reason="", ended_at=None)
        elif stage and stage.state == StageState.FAILED:
            perform(pipeline, stage)
        advance(pipeline.pk)


def go_on_early(stage: Stage) -> None:
    """With the labels that it has. It names the stage, so that a second click cannot cut the next round short."""
    with locked(stage.pipeline_id) as pipeline:
        if pipeline.stages.filter(pk=stage.pk, state=StageState.WAITING).update(released=True):
            move_pipeline(pipeline, PipelineState.RUNNING)
            advance(pipeline.pk)


def amend_pipeline(pipeline: Pipeline, spec: PipelineSpec, name: str = "") -> None:
    """New settings for what is still to come, an unfinished stage included until it asks experts. It then goes on."""
    with locked(pipeline.pk) as pipeline:
        before, stage = pipeline.spec, pipeline.stages.last()
        check_amendment(pipeline, spec)
        pipeline.definition, pipeline.name = _definition(spec), storable(name or pipeline.name)[:120]
        pipeline.save(update_fields=["definition", "name"])
        if set(spec.experts) != set(before.experts):
            _hand_queues_to(pipeline, list(User.objects.filter(username__in=spec.experts)))
        # With other settings, a stage that has a queue would choose other questions, and its labels would be lost.
        if stage and not stage.is_over and not stage.queue:
            method = spec.stages[stage.position] if stage.method else None
            is_unwanted = method is None and spec.score == "never"
            if is_unwanted or (method, spec.base_run, spec.models) != (stage.method, before.base_run, before.models):
                _start_afresh(stage, storable(method.model_dump(mode="json")) if method else None)
        resume_pipeline(pipeline)


def _start_afresh(stage: Stage, definition: dict[str, Any] | None) -> None:
    """Its run was for other settings."""
    Run.objects.filter(stage=stage).update(archived=True)
    stage.definition, stage.run, stage.errand = definition, None, None
    stage.state, stage.reason, stage.ended_at = StageState.WORKING, "", None
    stage.save()


def _hand_queues_to(pipeline: Pipeline, experts: list[User]) -> None:
    """Each stage's latest queue, since the next round's takes its experts from that."""
    latest = {stage.position: stage for stage in pipeline.stages.filter(queue__isnull=False)}
    for stage in latest.values():
        assert stage.queue
        if stage.is_over:
            stage.queue.experts.set(experts)
        else:
            overlap = min(stage.queue.overlap, max(len(experts), 1))
            change_queue(stage.queue, stage.queue.name, stage.queue.questions, experts, overlap=overlap)


def _definition(spec: PipelineSpec) -> dict[str, Any]:
    """With every shared setting, so that a later change of a default cannot alter a pipeline that is under way."""
    definition: dict[str, Any] = storable(spec.model_dump(mode="json"))
    definition["shared"] = spec.base_run.model_dump(mode="json", include=set(SHARED))
    return definition
