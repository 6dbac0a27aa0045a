"""Makes the long run of `large_home` into one that is training, with all that grows beside its steps."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from benchmarks.large_rows import skill
from rewards.types import Score
from webapp.actions.attempts import claim_run, end_attempt
from webapp.actions.chart_summaries import summarise_run
from webapp.actions.run_events import record_event
from webapp.models import Attempt, Audit, Checkpoint, Group, HeldOutScore, Outcome, Run, RunState, Split
from webapp.queries.chart_points import width_for
from webapp.statistics.audit_curve import CURVES, Curve, Window
from workers.events import GroupRecord, RolloutRecord, StepDone

_EVALUATE_EVERY, _SAVE_EVERY, _AUDIT_WINDOW, _NOTICE_EVERY = 10, 100, 100, 1000


def crowd(run: Run) -> None:
    if Audit.objects.filter(run=run).exists():
        return
    chance, scores = random.Random(0), []
    for step in range(0, run.step + 1, _EVALUATE_EVERY):
        right = skill(step / run.step) + chance.gauss(0, 0.02)
        figures = {"reward": 0.15 + 0.85 * right, "terms": {"exact_match": right, "token_f1": 0.3 + 0.7 * right}}
        scores.append(HeldOutScore(run=run, step=step, seconds=9, examples=48, unscored=0, **figures))
    HeldOutScore.objects.bulk_create(scores, ignore_conflicts=True)
    saved = range(_SAVE_EVERY, run.step + 1, _SAVE_EVERY)
    checkpoints = (Checkpoint(run=run, step=step, size_bytes=59_000_000, pinned=True) for step in saved)
    Checkpoint.objects.bulk_create(checkpoints, ignore_conflicts=True)
    notices = [f"A made-up notice at step {step:,}." for step in range(1, run.step, _NOTICE_EVERY)]
    Run.objects.filter(pk=run.pk).update(notices=notices)
    windows = [_window(run, first, chance) for first in range(1, run.step + 1, _AUDIT_WINDOW)]
    curve = Curve(measure="correctness", windows=windows, criteria=[], clipped=0)
    Audit.objects.create(run=run, definition=CURVES.dump_python([curve], mode="json"))
    summarise_run(run)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE webapp_heldoutscore, webapp_checkpoint, webapp_chartsummary")


def _window(run: Run, first: int, chance: random.Random) -> Window:
    last, judge = first + _AUDIT_WINDOW - 1, skill(first / run.step)
    estimate = judge + chance.gauss(0, 0.02)
    steps = {"first": first, "last": last, "covered": (first, last), "steps_left_out": 0}
    figures = {"judge": judge, "estimate": estimate, "low": estimate - 0.06, "high": estimate + 0.06}
    counts = {"labels": 20, "waiting": 0, "declined": 0, "not_blind": 0}
    return Window.model_validate({"version": run.reward_version_id, **steps, **figures, **counts})


class Steps:
    """Further steps like the run's last, each with as many groups as a run keeps."""

    def __init__(self, attempt: Attempt) -> None:
        run = attempt.run
        self.position = f"{run.sequence} {width_for(run.step)}"  # What a page that has just loaded would send.
        self._attempt, self._step, self._events = attempt, run.step, 0
        self._metrics = run.metrics.get(step=run.step).values
        stored = run.groups.filter(split=Split.TRAIN, step__lte=100).prefetch_related("rollouts")
        self._groups, self._kept = [_record(group) for group in stored], run.spec.groups_kept

    def next_step(self) -> StepDone:
        self._step += 1
        metrics = {name: value * random.uniform(0.95, 1.05) for name, value in self._metrics.items()}
        seconds = sum(value for name, value in metrics.items() if name.startswith("seconds_"))
        groups = random.sample(self._groups, self._kept)
        return StepDone(step=self._step, seconds=seconds, metrics=metrics, groups=groups)

    def record(self, event: StepDone) -> tuple[float, float]:
        """Returns when the call began and ended."""
        self._events += 1
        began = time.perf_counter()
        record_event(self._attempt, self._attempt, self._events, event)
        return began, time.perf_counter()


@contextmanager
def training(run: Run, steps: int) -> Iterator[Steps]:
    definition = run.definition | {"steps": run.step + steps}
    Run.objects.filter(pk=run.pk).update(state=RunState.QUEUED, definition=definition)
    attempt = claim_run("benchmark", "benchmark-device", run.pk)
    if attempt is None:
        raise RuntimeError("An earlier benchmark still holds the run. Use a fresh database.")
    try:
        yield Steps(attempt)
    finally:
        end_attempt(attempt, Outcome.SUCCEEDED)


def _record(group: Group) -> GroupRecord:
    copied = ("text", "token_count", "truncated", "reward", "advantage")
    rollouts = [
        RolloutRecord(
            terms={term["name"]: Score(term["value"], term["explanation"]) for term in rollout.terms},
            **{name: getattr(rollout, name) for name in copied},
        )
        for rollout in group.rollouts.all()
    ]
    fields = {name: getattr(group, name) for name in GroupRecord.model_fields if name != "rollouts"}
    return GroupRecord(rollouts=rollouts, **fields)
