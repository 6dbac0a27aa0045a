"""Checks that can refuse a pipeline before it starts."""

from collections.abc import Mapping
from pathlib import Path

from rewards.refusals import Refusal, suggestion
from webapp.models import DatasetVersion, Pipeline, Queue, RewardVersion, StageState, User
from webapp.preflight import check_held_out, check_model_folder, check_services, held_out_columns
from webapp.queries.judges import located
from workers.methods.stages.asking import AsksExperts
from workers.methods.stages.slot import START, Shape
from workers.staging.spec import PipelineSpec
from workers.staging.wiring import Given, Miswired, check_wiring


def check_pipeline(
    spec: PipelineSpec, datasets: Mapping[str, DatasetVersion], rewards: Mapping[str, RewardVersion]
) -> None:
    """Both mappings call the main one START. A fault of one stage is raised as Miswired."""
    main = datasets[START]
    given = Given(
        {name: Shape(frozenset(map(str.casefold, each.column_counts))) for name, each in datasets.items()},
        {name: each.spec for name, each in rewards.items()},
        held_out_columns(main) if main.held_out_count else None,
    )
    check_wiring(spec, given)
    for reward in rewards.values():
        check_services(reward.spec)
    for stage in spec.stages:
        stage.with_judges(located)
    if given.can_score and spec.score != "never":
        check_held_out(main, rewards[START].spec)
    for model in (spec.model, *spec.models.values()):
        if Path(model).is_absolute():
            check_model_folder(spec.base_run.model_copy(update={"model": model}))
    _check_experts(spec)
    _check_queues(spec)


def check_amendment(pipeline: Pipeline, spec: PipelineSpec) -> None:
    def outline(of: PipelineSpec) -> list[tuple[str, str, str]]:
        return [(stage.name, stage.kind, stage.makes) for stage in of.stages]

    current = pipeline.stages.last()
    if pipeline.is_live or (current and current.run and not current.run.has_ended):
        raise Refusal("It is still under way. Change it once it has stopped.")
    if outline(spec) != outline(pipeline.spec):
        raise Refusal("Its stages cannot be added, removed, renamed or moved. Clone it to do that.")
    if spec.model != pipeline.spec.model and pipeline.stages.filter(state=StageState.DONE).exists():
        raise Refusal("Stages have run with the present model. Clone the pipeline to start from another.", "model")
    if current and spec.rounds < current.round:
        raise Refusal(f"It has reached round {current.round}. Allow at least that many.", "rounds")
    if current and current.queue and not current.is_over and spec.base_run.seed != pipeline.spec.base_run.seed:
        raise Refusal("The seed chose what experts have been asked. Keep the seed until that stage is over.", "seed")
    check_pipeline(spec, pipeline.datasets, pipeline.rewards)


def _check_experts(spec: PipelineSpec) -> None:
    known = set(User.objects.filter(is_active=True).values_list("username", flat=True))
    for name in spec.experts:
        if name not in known:
            raise Refusal(f"Nobody here is called “{name}”.{suggestion(name, known)} Invite them first.", "experts")
    count = max(len(set(spec.experts)), 1)
    for position, stage in enumerate(spec.stages):
        if isinstance(stage, AsksExperts) and stage.overlap > count:
            fault = f"Each item would wait for {stage.overlap} experts. Choose more of them, or set this to {count}."
            raise Miswired(spec, position, fault, "overlap")


def _check_queues(spec: PipelineSpec) -> None:
    for position, stage in enumerate(spec.stages):
        for queue in getattr(stage, "queues", ()):
            if not (queue < 2**31 and Queue.objects.filter(pk=queue).exists()):
                raise Miswired(spec, position, f"There is no queue {queue} here.", "queues")
