"""The retention settings, and what they spare."""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import F, Max, Q

from webapp.models import BlindTest, ErrandState, Pipeline, PipelineState, Repair, Replay, Run, RunState

_KINDS = {
    "keep_rollouts_days": (
        "Ended runs' rollouts and traces",
        "Steps with a queued or labelled rollout, evaluations, and the held-out answers that comparisons start from",
    ),
    "keep_exports_days": ("Exports", "Those being pushed, and those whose checkpoint has gone"),
    "keep_verdicts_days": ("Cached verdicts", "Those used within that time"),
    "keep_chats_days": ("Playground chats", "Those used within that time"),
    "keep_audit_log_days": ("The audit log", "Its record of purges"),
}


@dataclass(frozen=True)
class Rule:
    title: str
    spares: str
    variable: str
    days: int | None


def retention_rules() -> list[Rule]:
    return [Rule(*told, f"GRADELOOP_{name.upper()}", getattr(settings.ENV, name)) for name, told in _KINDS.items()]


def runs_to_prune(ended_before: datetime) -> list[Run]:
    """An evaluation's answers are its result, and a pipeline that can go on may read its runs' traces."""
    at_rest = Run.objects.filter(state__in=[RunState.STOPPED, RunState.SUCCEEDED, RunState.FAILED], evaluation=None)
    old = at_rest.annotate(ended_at=Max("attempts__ended_at")).filter(ended_at__lt=ended_before)
    due = old.filter(Q(pruned_at=None) | Q(pruned_at__lt=F("ended_at")))
    unfinished = Pipeline.objects.filter(archived=False).exclude(state=PipelineState.SUCCEEDED)
    due = due.exclude(stage__pipeline__in=unfinished)
    for rescorings in (Repair.objects, Replay.objects):
        pending = rescorings.filter(errand__state__in=[ErrandState.QUEUED, ErrandState.RUNNING])
        due = due.exclude(pk__in=pending.values_list("run", flat=True))
    return list(due.order_by("pk"))


def compared_steps(run: Run) -> set[int]:
    """Those whose held-out answers stay: its first and last, and where a checkpoint, fork or blind test stands."""
    scored = list(run.held_out_scores.values_list("step", flat=True))
    steps = {0, *scored[:1], *scored[-1:], *run.checkpoints.values_list("step", flat=True)}
    steps.update(step for step in run.forks.values_list("forked_at_step", flat=True) if step is not None)
    keys = (key for test in BlindTest.objects.values_list("first", "second") for key in test)
    named = tuple(f"run:{pk}@" for pk in (run.pk, *run.forks.values_list("pk", flat=True)))
    return steps | {int(key.rpartition("@")[2]) for key in keys if key.startswith(named)}
