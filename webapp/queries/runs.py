"""A run's progress and results."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Min, OuterRef, Q, QuerySet, Subquery

from webapp.models import Alert, AlertState, DeviceLease, HeldOutScore, RewardSwitch, Run, RunState, StepMetrics
from webapp.queries.audits import RunAudit
from webapp.queries.run_queue import lack_of_devices
from webapp.queries.stretches import whole_run
from webapp.statistics.learning import WINDOW, Diagnosis, diagnose, diagnose_loss, since_switch, under_alert
from workers.evaluation import evaluations_left
from workers.methods.objectives.slot import OBJECTIVES

ENDED = (RunState.STOPPED, RunState.SUCCEEDED, RunState.FAILED)

_STEPS_FOR_PACE = 5
_MODELS_SUGGESTED = 30


@dataclass(frozen=True)
class Summary:
    """The top of a run's page. Nothing in it depends on the clock, so a reloaded page equals a live one."""

    diagnosis: Diagnosis
    latest: StepMetrics | None
    first_held_out: HeldOutScore | None
    last_held_out: HeldOutScore | None
    seconds_left: float | None
    resumes_from: int
    device_busy: bool
    held_out_losses: Sequence[float] = ()  # The first and the latest, with the lowest between them.
    recent: Sequence[StepMetrics] = ()
    lack_of_devices: str = ""
    last_switch: RewardSwitch | None = None
    pending_switch: RewardSwitch | None = None


def summarise(run: Run, standing: Iterable[Alert] | None = None) -> Summary:
    """It is made for every step of a watched run, so a caller that has read the `standing` alerts passes them."""
    standing = run.alerts.filter(state=AlertState.STANDING) if standing is None else standing
    switches = list(run.switches.all())[::-1]
    recent = list(run.metrics.reverse()[:WINDOW])[::-1]
    latest_score = run.held_out_scores.last()
    losses = [] if run.is_steered else _held_out_losses(run)
    checkpoint = run.checkpoints.last()
    return Summary(
        diagnosis=_diagnosis(run, recent, switches, standing)
        if run.is_steered
        else _unsteered_diagnosis(run, recent, losses),
        held_out_losses=losses,
        recent=recent,
        latest=recent[-1] if recent else None,
        first_held_out=latest_score and _first_like(latest_score, run),
        last_held_out=latest_score,
        seconds_left=_seconds_left(run, recent, latest_score),
        resumes_from=checkpoint.step if checkpoint else 0,
        device_busy=run.state == RunState.QUEUED and DeviceLease.objects.exists(),
        lack_of_devices=lack_of_devices(run),
        last_switch=next((each for each in switches if each.from_step is not None), None),
        pending_switch=next((each for each in switches if each.from_step is None and not each.refusal), None),
    )


def _diagnosis(
    run: Run, recent: list[StepMetrics], latest_first: list[RewardSwitch], alerts: Iterable[Alert]
) -> Diagnosis:
    switch = next((each for each in latest_first if each.from_step is not None and each.from_step <= run.step), None)
    since = (switch and switch.from_step) or 1
    first = list(run.metrics.filter(step__gte=since).values_list("values", flat=True)[:WINDOW])
    last = [row.values for row in recent if row.step >= since]
    comparable = _scored_by((switch or run).reward_version_id, run).filter(step__gte=since - 1)
    diagnosis = diagnose(first, last, run.step - since + 1, _first_and_last(comparable))
    if since > 1:
        diagnosis = since_switch(diagnosis, since)
    standing = sorted(alerts, key=lambda alert: alert.is_lenient)
    if standing and last:
        return under_alert(diagnosis, last, standing[-1].auditors, is_lenient=standing[-1].is_lenient)
    return diagnosis


def _unsteered_diagnosis(run: Run, recent: list[StepMetrics], held_out_losses: list[float]) -> Diagnosis:
    if not run.objective.trains:
        work = run.objective.summary()
        return Diagnosis("neutral", f"This run trains nothing. It {work[:1].lower()}{work[1:]}")
    return diagnose_loss(
        list(run.metrics.values_list("values", flat=True)[:WINDOW]),
        [row.values for row in recent],
        run.step,
        _first_and_last(run.held_out_scores.all()),
        held_out_losses,
        score_name="accuracy" if run.objective.makes == "reward" else "score",
    )


def _held_out_losses(run: Run) -> list[float]:
    spread = whole_run(run).get("held_out_loss")
    if spread is None:
        return []
    return [spread.last] if spread.steps == 1 else [spread.first, spread.low, spread.last]


def _first_and_last(scores: QuerySet[HeldOutScore]) -> list[float]:
    rewards = scores.exclude(reward=None).values_list("step", "reward")
    return [reward for _, reward in sorted({*rewards[:1], *rewards.reverse()[:1]}) if reward is not None]


def _first_like(score: HeldOutScore, run: Run) -> HeldOutScore:
    """The first that the same reward scored."""
    version_id = score.reward_version_id or run.reward_version_id
    scores = _scored_by(version_id, run)
    if version_id != run.reward_version_id:  # Saves reading through those from before its switch.
        began = run.switches.filter(reward_version=version_id).aggregate(step=Min("from_step"))["step"]
        scores = scores.filter(step__gte=(began or 1) - 1)
    return scores.first() or score


def _scored_by(version_id: int | None, run: Run) -> QuerySet[HeldOutScore]:
    is_the_first = Q(reward_version=None) if version_id == run.reward_version_id else Q()
    return run.held_out_scores.filter(Q(reward_version=version_id) | is_the_first)


def run_list(*, archived: bool) -> QuerySet[Run]:
    metrics = StepMetrics.objects.filter(run=OuterRef("pk")).order_by("-step")
    scores = HeldOutScore.objects.filter(run=OuterRef("pk")).order_by("-step")
    train_nothing = [kind for kind, objective in OBJECTIVES.classes.items() if objective.makes == "nothing"]
    return (
        Run.objects.filter(archived=archived, evaluation=None)
        .exclude(stage__isnull=False, definition__objective__kind__in=train_nothing)
        .select_related("dataset_version__dataset", "created_by", "stage__pipeline")
        .prefetch_related("tags")
        .annotate(latest=Subquery(metrics.values("values")[:1]), held_out=Subquery(scores.values("reward")[:1]))
    )


def trained_models() -> list[Run]:
    """The latest runs whose model another could start from."""
    others = [kind for kind, objective in OBJECTIVES.classes.items() if objective.makes != "model"]
    finished = Run.objects.filter(state=RunState.SUCCEEDED, archived=False)
    latest = finished.exclude(definition__has_key="objective", definition__objective__kind__in=others)
    return [run for run in latest[:_MODELS_SUGGESTED] if run.output_path]


def finished_run(linked_id: str, makes: str) -> Run | None:
    """The run that a link names, if what it made is of that kind and can be used."""
    run = Run.objects.filter(pk=linked_id).first() if linked_id.isdecimal() else None
    return run if run and run.objective.makes == makes and run.output_path else None


def run_result(run: Run) -> dict[str, Any]:
    """What `gradeloop train` prints at the end."""

    def held_out(step: int) -> dict[str, Any] | None:
        score = run.held_out_scores.filter(step=step).first()
        return {"reward": score.reward, "terms": score.terms} if score else None

    checkpoint = run.checkpoints.last()
    return {
        "run": run.pk,
        "state": run.state,
        "steps": run.step,
        "step_seconds": list(run.metrics.values_list("seconds", flat=True)),
        "eval_before": held_out(0),
        "eval_after": held_out(run.last_step),
        "checkpoint": str(run.folder.checkpoint_path(checkpoint.step)) if checkpoint else None,
        **RunAudit(run).result(),
    }


def _seconds_left(run: Run, recent: list[StepMetrics], score: HeldOutScore | None) -> float | None:
    if run.state != RunState.RUNNING or not recent:
        return None
    pace = statistics.median(row.seconds for row in recent[-_STEPS_FOR_PACE:])
    steps = run.definition["steps"]
    evaluating = 0.0
    if score:
        evaluating = score.seconds * evaluations_left(steps, run.definition["eval_every"], after=score.step)
    return pace * (steps - run.step) + evaluating
