"""What a pipeline is doing, and what it has come to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from webapp.models import DeviceLease, ErrandState, Pipeline, PipelineState, Run, RunState, Stage, StageState, User
from webapp.queries.logs import attempt_logs
from webapp.queries.rounds import next_place
from webapp.queries.run_queue import lack_of_devices
from webapp.queries.turns import Turn, turns, with_labels_spent

_LOG_LINES = 40


@dataclass(frozen=True)
class Standing:
    """Where a pipeline stands. Nothing in it depends on the clock, so a page changes only when the pipeline does."""

    pipeline: Pipeline
    turn: Turn | None  # Its latest.
    labels: int
    device_busy: bool

    @property
    def stage(self) -> Stage | None:
        return self.turn.stage if self.turn else None

    @property
    def place(self) -> str:
        """How far it has come: in rounds if it has several, and otherwise in stages."""
        stage, rounds = self.stage, self.pipeline.definition["rounds"]
        if stage is None or not stage.round:
            return "At the start"
        if rounds > 1:
            return f"Round {stage.round:,} of {rounds:,}"
        count = len(self.pipeline.definition["stages"])
        is_past_them = stage.position >= count or self.pipeline.state == PipelineState.SUCCEEDED
        return "At the end" if is_past_them else f"Stage {stage.position + 1} of {count}"

    @property
    def run(self) -> Run | None:
        """The one that its current stage is held by."""
        return self.stage.run if self.stage and self.stage.state in (StageState.RUNNING, StageState.FAILED) else None

    @property
    def is_stopping(self) -> bool:
        return not self.pipeline.is_live and self.run is not None and not self.run.has_ended

    @property
    def is_at_rest(self) -> bool:
        return not (self.pipeline.is_live or self.is_stopping)

    @property
    def waits_for_experts(self) -> bool:
        return self.pipeline.is_live and self.stage is not None and self.stage.state == StageState.WAITING

    @property
    def is_paused(self) -> bool:
        return self.pipeline.is_live and self.run is not None and self.run.state == RunState.WAITING

    @property
    def can_resume(self) -> bool:
        if self.is_paused:
            return True
        if not self.is_at_rest or self.pipeline.state == PipelineState.SUCCEEDED:
            return False
        return not (self.stage and self.stage.is_over) or next_place(self.pipeline, self.stage) is not None

    @property
    def doing(self) -> str:
        """What it is doing or waiting for. Empty at rest."""
        stage, run = self.stage, self.run
        if self.is_stopping:
            return "Saving a checkpoint"
        if not self.pipeline.is_live:
            return ""
        if self.turn and self.waits_for_experts:
            return f"Waiting for experts: {self.turn.figure}"
        if run and not run.has_ended:
            return self._run_is_doing(run)
        errand = stage.errand if stage and stage.state == StageState.WORKING else None
        if errand and errand.state == ErrandState.RUNNING:
            return errand.activity or "Working"
        return "Waiting for a worker"

    def _run_is_doing(self, run: Run) -> str:
        step = f"step {run.step:,} of {run.definition['steps']:,}"
        if lack := lack_of_devices(run):
            return lack.removesuffix(".")
        if run.state == RunState.QUEUED:
            return "Waiting for a device, which another run is using" if self.device_busy else "Waiting for a worker"
        if run.state == RunState.WAITING:
            return f"Its run is paused at {step}"
        if run.state == RunState.STOPPING or run.pausing_for:
            return "Saving a checkpoint"
        return run.activity or f"At {step}"

    @cached_property
    def experts(self) -> list[User]:
        """Those who can label for its current stage."""
        queue = self.stage and self.stage.queue
        return sorted((each for each in queue.experts.all() if each.is_active), key=str) if queue else []

    @cached_property
    def log_end(self) -> str:
        logs = attempt_logs(self.run) if self.run else []
        return "\n".join(logs[0].text.splitlines()[-_LOG_LINES:]) if logs else ""


@dataclass(frozen=True)
class Round:
    number: int  # 0 is the starting model.
    scored_by: Stage | None
    labels: int  # Up to its end.
    trained_by: Stage | None  # The stage that made the model as it stood then. None for the starting model.

    @property
    def score(self) -> dict[str, Any]:
        return (self.scored_by and self.scored_by.score) or {}

    @property
    def reward(self) -> float | None:
        return self.score.get("reward")


def shown_pipelines() -> QuerySet[Pipeline]:
    return Pipeline.objects.select_related("dataset_version__dataset", "reward_version__reward", "created_by")


def pipeline_list(*, archived: bool) -> QuerySet[Pipeline]:
    latest = Stage.objects.filter(pipeline=OuterRef("pk")).order_by("-round", "-position")
    return (
        shown_pipelines()
        .filter(archived=archived)
        .annotate(
            current=Subquery(latest.values("pk")[:1]),
            held_out=Subquery(latest.filter(definition__isnull=True, state=StageState.DONE).values("score")[:1]),
        )
    )


def standings(pipelines: Sequence[Any]) -> list[Standing]:
    """Of some from `pipeline_list`."""
    stages = Stage.objects.filter(pk__in=[each.current for each in pipelines])
    current = turns(stages.select_related("pipeline").prefetch_related("queue__experts"))
    turn_of = {turn.stage.pipeline_id: turn for turn in current}
    labels: Counter[int] = Counter()
    asking = Stage.objects.filter(pipeline__in=[each.pk for each in pipelines], queue__isnull=False)
    for pipeline, spent in with_labels_spent(asking).values_list("pipeline", "spent"):
        labels[pipeline] += spent
    busy = DeviceLease.objects.exists()
    return [Standing(each, turn_of.get(each.pk), labels[each.pk], busy) for each in pipelines]


def standing_of(pipeline: Pipeline, taken: Sequence[Turn]) -> Standing:
    labels = sum(turn.labels for turn in taken)
    return Standing(pipeline, taken[-1] if taken else None, labels, DeviceLease.objects.exists())


def rounds_of(taken: Sequence[Turn]) -> list[Round]:
    rounds: dict[int, Round] = {}
    labels, trained_by = 0, None
    for turn in taken:
        stage = turn.stage
        labels += turn.labels
        if stage.state == StageState.DONE and stage.run and stage.method and stage.method.makes == "model":
            trained_by = stage
        rounds[stage.round] = Round(stage.round, None if stage.method else stage, labels, trained_by)
    return list(rounds.values())


def best_round(rounds: Sequence[Round]) -> Round | None:
    """The earliest with the highest score, once scores differ."""
    scored = [each for each in rounds if each.reward is not None]
    return max(scored, key=lambda each: each.reward or 0) if len({each.reward for each in scored}) > 1 else None
