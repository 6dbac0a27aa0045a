"""A stage's turn in one round, as pages show it."""

from dataclasses import dataclass
from typing import Any, cast

from django.db.models import F, Func, IntegerField, OuterRef, QuerySet, Subquery

from webapp.models import Queue, RunState, Stage, StageState
from webapp.queries.assignments import BUDGETED, counted_labels
from webapp.templatetags.display import score
from webapp.text import counted

_RUN_STATES = {
    RunState.QUEUED: ("queued", "Queued"),
    RunState.WAITING: ("waiting", "Paused"),
    RunState.STOPPING: ("stopping", "Stopping"),
}
_TONES = {StageState.WORKING: "running", StageState.DONE: "succeeded"}


@dataclass(frozen=True)
class Turn:
    stage: Stage
    labels: int  # Spent in its queue.

    @property
    def badge(self) -> tuple[str, str]:
        """A class and a word. A stage that is not over shares the state of its run, and of its pipeline."""
        stage = self.stage
        of_run = _RUN_STATES.get(RunState(stage.run.state)) if stage.run else None
        if of_run and stage.state == StageState.RUNNING:
            return of_run
        if not (stage.is_over or stage.state == StageState.FAILED or stage.pipeline.is_live):
            return "stopped", "Stopped"
        return _TONES.get(StageState(stage.state), stage.state), stage.get_state_display()

    @property
    def kind(self) -> str:
        return kind_of(self.stage.method)

    @property
    def figure(self) -> str:
        """What it made, or how far it has got."""
        stage, run = self.stage, self.stage.run
        if stage.state == StageState.SKIPPED:
            return ""
        if stage.state != StageState.DONE:
            if stage.queue:
                return f"{self.labels:,} of {counted(stage.queue.budget, 'label')}"
            return f"Step {run.step:,} of {run.definition['steps']:,}" if run else ""
        if stage.method is None:
            return score(stage.score and stage.score["reward"])
        parts = [counted(self.labels, "label")] if stage.queue else []
        if stage.method.makes == "data":
            parts.append(counted(stage.dataset_version.train_count, "row") if stage.dataset_version else "No rows")
        elif run:
            parts.append(counted(run.step, "step"))
        return " · ".join(parts)


def turns(stages: QuerySet[Stage]) -> list[Turn]:
    """In one query, however many there are."""
    related = stages.select_related("run", "queue", "errand", "dataset_version__dataset", "reward_version__reward")
    return [Turn(stage, stage.spent) for stage in with_labels_spent(related)]


def with_labels_spent(stages: QuerySet[Stage]) -> QuerySet[Any]:
    """Each has `spent`, which is `labels_spent` of its queue."""
    labels = counted_labels(cast("Queue", OuterRef("queue"))).filter(item__stream__in=BUDGETED, item__gold__isnull=True)
    return stages.annotate(spent=Subquery(labels.values(count=Func(F("pk"), function="COUNT")), IntegerField()))


def kind_of(method: Any) -> str:
    if method is None:
        return "Greedy answers, scored"
    objective = getattr(method, "objective", None)
    return f"{method.title}: {objective.title}" if objective else str(method.title)
