"""Where a pipeline goes next, and how it has done in each round."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from webapp.models import Item, Label, LabelKind, Pipeline, PipelineState, Queue, Stage, StageState
from webapp.queries.assignments import labels_spent


@dataclass(frozen=True)
class RoundResult:
    number: int  # 0 is the starting model.
    score: dict[str, Any] | None
    labels: int  # Spent up to the end of this round.
    model: str  # As it stood then.

    @property
    def reward(self) -> float | None:
        return self.score["reward"] if self.score else None


def is_scored(pipeline: Pipeline) -> bool:
    return bool(
        pipeline.reward_version_id and pipeline.dataset_version.held_out_count and pipeline.spec.score != "never"
    )


def next_place(pipeline: Pipeline, last: Stage | None) -> tuple[int, int] | None:
    """A round and a position. The position after the spec's last is the held-out score."""
    spec, scored = pipeline.spec, is_scored(pipeline)
    if last is None and scored:
        return 0, len(spec.stages)
    number, after = (last.round, last.position) if last else (0, len(spec.stages))
    for position in range(after + 1, len(spec.stages)):
        if number == 1 or not spec.stages[position].once:
            return number, position
    if after < len(spec.stages) and scored and (spec.score == "every_round" or number >= spec.rounds):
        return number, len(spec.stages)
    if number >= spec.rounds or _has_stalled(pipeline):
        return None
    return number + 1, next(at for at, stage in enumerate(spec.stages) if number == 0 or not stage.once)


def ending(pipeline: Pipeline) -> tuple[PipelineState, str]:
    """Of one that has no stage left. It has failed if it was to train, and never had anything to train on."""
    stages = list(pipeline.stages.all())
    for product in ("model", "reward"):
        training = [stage for stage in stages if stage.method and stage.method.makes == product]
        if training and all(stage.state == StageState.SKIPPED for stage in training):
            return (
                PipelineState.FAILED,
                f"No {product} was trained: “{training[0].name}” was skipped. {training[0].reason}",
            )
    if stages[-1].round < pipeline.spec.rounds:
        patience = pipeline.spec.patience
        span = "a round" if patience == 1 else f"{patience} rounds"
        return (
            PipelineState.SUCCEEDED,
            f"It ended after round {stages[-1].round}: the held-out score had stalled for {span}.",
        )
    return PipelineState.SUCCEEDED, ""


def round_results(pipeline: Pipeline) -> list[RoundResult]:
    results: dict[int, RoundResult] = {}
    labels, model = 0, pipeline.spec.model
    for stage in pipeline.stages.select_related("queue", "run"):
        labels += labels_spent(stage.queue) if stage.queue else 0
        model = stage.model_path or model
        results[stage.round] = RoundResult(stage.round, stage.score, labels, model)
    return list(results.values())


def items_answered_by(moment: datetime, queues: Sequence[Queue]) -> QuerySet[Item]:
    """Labels are never changed, only superseded, so those of any moment can be told."""
    given = Label.objects.filter(item__queue__in=queues, created_at__lte=moment, withdrawn=False)
    standing = given.exclude(successor__created_at__lte=moment).exclude(kind=LabelKind.REPEAT)
    return Item.objects.filter(pk__in=standing.filter(definition__declined__isnull=True).values("item"))


def pipeline_result(pipeline: Pipeline) -> dict[str, Any]:
    """What `gradeloop train` prints at the end. It has the keys of a single run's result, over all the training."""
    rounds = round_results(pipeline)
    runs = [
        stage.run for stage in pipeline.stages.select_related("run") if stage.run and stage.run.spec.objective.trains
    ]
    scores = {each.number: {key: each.score[key] for key in ("reward", "terms")} for each in rounds if each.score}
    return {
        "pipeline": pipeline.pk,
        "run": runs[-1].pk if runs else None,
        "state": pipeline.state,
        "steps": sum(run.step for run in runs),
        "step_seconds": [seconds for run in runs for seconds in run.metrics.values_list("seconds", flat=True)],
        "eval_before": scores.get(0),
        "eval_after": scores.get(rounds[-1].number) if pipeline.state == PipelineState.SUCCEEDED else None,
        "checkpoint": rounds[-1].model if rounds and rounds[-1].model != pipeline.spec.model else None,
        "labels": rounds[-1].labels if rounds else 0,
        "rounds": [{"round": each.number, "labels": each.labels, "score": each.score} for each in rounds],
    }


def _has_stalled(pipeline: Pipeline) -> bool:
    scores = pipeline.stages.filter(definition__isnull=True, state=StageState.DONE).values_list("score", flat=True)
    return pipeline.spec.has_stalled([score and score["reward"] for score in scores])
