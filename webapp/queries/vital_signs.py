"""Counts of the whole install, for monitoring. None reads a rollout, a group or a step."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from webapp.models import Alert, Attempt, Errand, ErrandState, Label, Outcome, Run, RunState
from webapp.models.alerts import AlertState
from webapp.models.gap_alerts import GapAlert
from webapp.queries.workers import WorkerUse, worker_uses


@dataclass(frozen=True)
class VitalSigns:
    runs: Counter[str]
    oldest_run_wait: float
    errands: Counter[str]
    oldest_errand_wait: float
    workers: Counter[str]
    devices: Counter[tuple[str, str]]  # By kind and state.
    interruptions: int
    labels: int
    audit_alerts: int
    gap_alerts: int


def vital_signs() -> VitalSigns:
    uses = worker_uses()
    queued_errands = Errand.objects.filter(state=ErrandState.QUEUED)
    unfinished = (RunState.QUEUED, RunState.RUNNING, RunState.WAITING, RunState.STOPPING)
    return VitalSigns(
        runs=_by_state(Run.objects.all()),
        oldest_run_wait=_since(Run.objects.filter(state=RunState.QUEUED).aggregate(at=Min("queued_at"))["at"]),
        errands=_by_state(Errand.objects.all()),
        oldest_errand_wait=_since(queued_errands.aggregate(at=Min("created_at"))["at"]),
        workers=Counter(use.state for use in uses),
        devices=_devices(uses),
        interruptions=Attempt.objects.filter(outcome=Outcome.INTERRUPTED).count(),
        labels=Label.objects.count(),
        audit_alerts=Alert.objects.filter(state=AlertState.STANDING, dismissed_at=None).count(),
        # Nobody can dismiss one of these, and that of a run which has ended would stand for ever.
        gap_alerts=GapAlert.objects.filter(recovered_step=None, run__state__in=unfinished).count(),
    )


def _by_state(rows: QuerySet[Any]) -> Counter[str]:
    return Counter(dict(rows.order_by().values_list("state").annotate(count=Count("*"))))


def _since(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0


def _devices(uses: list[WorkerUse]) -> Counter[tuple[str, str]]:
    """One that several workers offer counts once."""
    offered = {each.device.name: each for use in uses if not use.is_silent for each in use.devices}
    return Counter(
        (each.device.kind, "busy" if each.lease else "filled" if each.is_filled else "free")
        for each in offered.values()
    )
