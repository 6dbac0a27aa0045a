"""The one function that changes a run's state."""

from collections.abc import Collection
from typing import Any

from django.db.models import F
from django.db.models.functions import Now

from rewards.redaction import redact
from webapp.actions.announcements import announce_run
from webapp.actions.notifications import wake_pages, wake_workers
from webapp.models import Run, RunState

_REACHED_FROM = {
    RunState.QUEUED: {RunState.RUNNING, RunState.WAITING, RunState.STOPPED, RunState.FAILED},
    RunState.RUNNING: {RunState.QUEUED},
    RunState.WAITING: {RunState.QUEUED, RunState.RUNNING},
    RunState.STOPPING: {RunState.RUNNING},
    RunState.STOPPED: {RunState.QUEUED, RunState.WAITING, RunState.STOPPING},
    RunState.SUCCEEDED: {RunState.RUNNING, RunState.STOPPING},
    RunState.FAILED: {RunState.RUNNING, RunState.STOPPING},
}


def move_run(run_id: int, to: RunState, only_from: Collection[RunState] | None = None, **changes: Any) -> bool:
    """Returns whether it moved. The UPDATE is conditional, so of two callers that race, one gets False."""
    sources = _REACHED_FROM[to] if only_from is None else _REACHED_FROM[to] & set(only_from)
    if to == RunState.QUEUED:
        changes.setdefault("queued_at", Now())
    fields = {"activity": "", "reason": "", "advice": "", "pausing_for": ""} | changes
    fields["reason"] = redact(fields["reason"])
    if not Run.objects.filter(pk=run_id, state__in=sources).update(state=to, sequence=F("sequence") + 1, **fields):
        return False
    announce_run(run_id, to)
    wake_pages(run_id)
    if to == RunState.QUEUED:
        wake_workers()
    return True
