"""What the webhook is told. Each message is stored with its change, and a fault in that never undoes the change."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.urls import reverse

from rewards.log_lines import printable
from rewards.refusals import Refusal
from webapp.models import Alert, Announcement, Evaluation, Pipeline, PipelineState, Run, RunState, User
from webapp.models.gap_alerts import GapAlert
from webapp.text import storable

logger = logging.getLogger(__name__)

_LONGEST = 700
# Runs and pipelines name these states alike.
_NEWS: dict[str, str] = {
    RunState.SUCCEEDED: "finished",
    RunState.FAILED: "failed",
    RunState.WAITING: "is waiting for experts",
}


def announce_run(run_id: int, state: RunState) -> None:
    """A pipeline speaks for the runs of its stages."""
    if not settings.ENV.webhook_url or state not in _NEWS:
        return
    with _harmlessly():
        if run := Run.objects.filter(pk=run_id, stage=None).first():
            evaluation = Evaluation.objects.filter(run=run).first()
            news = f"{'Evaluation' if evaluation else 'Run'} “{run.name}” {_NEWS[state]}."
            detail = _result(run) if state == RunState.SUCCEEDED and not evaluation else run.reason
            _store(f"{news} {detail}", (evaluation or run).get_absolute_url())


def announce_pipeline(pipeline: Pipeline) -> None:
    if not settings.ENV.webhook_url or pipeline.state not in _NEWS:
        return
    with _harmlessly():
        stage = pipeline.stages.last() if pipeline.state == PipelineState.WAITING else None
        news = f"Pipeline “{pipeline.name}” {_NEWS[pipeline.state]}{f' at “{stage}”' if stage else ''}."
        _store(f"{news} {pipeline.reason}", pipeline.get_absolute_url())


def announce_alert(alert: Alert) -> None:
    if settings.ENV.webhook_url:
        with _harmlessly():
            _store(f"Audit alert on run “{alert.run.name}”. {alert.sentence}", alert.run.get_absolute_url())


def announce_gap(alert: GapAlert) -> None:
    if settings.ENV.webhook_url:
        with _harmlessly():
            _store(f"Sampler alert on run “{alert.run.name}”. {alert.sentence}", alert.run.get_absolute_url())


def announce_test(user: User) -> None:
    if not settings.ENV.webhook_url:
        raise Refusal("No webhook is set. Set GRADELOOP_WEBHOOK_URL, and start Gradeloop again.")
    _store(f"This is a test from Gradeloop, sent by {user.username}.", reverse("integrations"))


def _result(run: Run) -> str:
    """Scores by two rewards are not comparable, so the first is the last reward's first."""
    scores = run.held_out_scores.exclude(reward=None)
    took = f"It took {run.step:,} step{'s' * (run.step != 1)}."
    last = scores.last()
    first = last and scores.filter(reward_version=last.reward_version_id, step__lt=last.step).first()
    if not (first and last):
        return took
    return f"{took} The held-out score went from {first.reward:z.2f} to {last.reward:z.2f}."


def _store(text: str, path: str) -> None:
    line = printable(" ".join(storable(text).split()))
    Announcement.objects.create(text=line[:_LONGEST] + "…" * (len(line) > _LONGEST), path=path, due_at=Now())


@contextmanager
def _harmlessly() -> Iterator[None]:
    """In a savepoint, since on PostgreSQL a failed statement would otherwise spoil the caller's transaction."""
    try:
        with transaction.atomic():
            yield
    except Exception:
        logger.exception("Could not store a message for the webhook")
