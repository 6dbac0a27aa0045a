"""Checks a run's audit, and raises an alert when the reward and the audit part."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from webapp.actions.announcements import announce_alert
from webapp.actions.notifications import wake_pages
from webapp.actions.steering import pause_for_experts
from webapp.actions.tallies import OutOfTime, current_tallies
from webapp.models import Alert, AlertState, Audit, AuditSource, Queue, Rollout, Run, User
from webapp.queries.tallies import measures
from webapp.statistics import audit_curve
from webapp.statistics.audit_alert import partings
from webapp.statistics.audit_curve import CURVES
from webapp.statistics.audit_evidence import Evidence, disputed, evidence
from webapp.statistics.audit_tallies import Tally, observations, stretches

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Found:
    alert: Alert  # Not saved.
    until: float  # The last step of the parting.
    tallies: Sequence[Tally]
    sign: int

    def evidence(self) -> Evidence:
        rollouts = Rollout.objects.filter(pk__in=[each.rollout for each in disputed(self.tallies, self.sign)])
        return evidence(self.tallies, self.sign, rollouts.values_list("terms", flat=True))

    def is_told_by(self, alert: Alert) -> bool:
        mine = self.alert
        same = (alert.measure, alert.reward_version_id, alert.is_lenient)
        overlaps = mine.first_step <= alert.last_step and alert.first_step <= self.until
        return overlaps and same == (mine.measure, mine.reward_version_id, mine.is_lenient)


def labels_changed(queue: Queue) -> None:
    """Called inside the transaction that wrote a label. It only leaves word for a worker, once the label is safe."""
    run_id = queue.run_id

    def request_check() -> None:
        if run_id:
            _request(run_id)

    transaction.on_commit(request_check, robust=True)


def check_due_audits() -> None:
    for run_id, requested in list(Audit.objects.filter(requested__gt=F("checked")).values_list("run", "requested")):
        try:
            check_audit(run_id)
        except Exception:
            logger.exception("Could not check the audit of run %d. Its next label or step tries again.", run_id)
            Audit.objects.filter(run=run_id, requested__lte=requested + 1).update(checked=F("requested"))


def check_audit(run_id: int, seconds: float = math.inf) -> None:
    """Called after steps are stored, outside any transaction. Any number may run at once.

    One that runs out of `seconds` while reading steps stays due, for the audit thread or the next step.
    """
    deadline = time.monotonic() + seconds
    run = Run.objects.select_related("reward_version", "dataset_version").get(pk=run_id)
    if not Audit.objects.filter(run=run).exists() and not measures(run):
        return
    _request(run_id)
    ticket = Audit.objects.values_list("requested", flat=True).get(run=run)
    size = audit_curve.window_size(run.definition.get("audit_window", 0), run.definition["steps"])
    curves = []
    found: list[_Found] = []
    for measure in measures(run):
        try:
            tallies = current_tallies(run, measure, deadline)
        except OutOfTime:
            return
        if tallies:
            curves.append(audit_curve.curve(measure.name, tallies, size))
            found += _partings(run, measure.name, tallies)
    definition = CURVES.dump_python(curves, mode="json")

    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run_id)
        audit = Audit.objects.filter(run=run, checked__lt=ticket).first()
        if audit is None:
            return  # A check that began later has finished first.
        Audit.objects.filter(run=run).update(checked=ticket, definition=definition)
        if _record(run, found) or definition != audit.definition:
            _tell_pages(run_id)


@transaction.atomic
def dismiss_alert(alert: Alert, user: User) -> None:
    """It stays in the history, and the same parting raises no other."""
    _tell_pages(alert.run_id)
    Alert.objects.filter(pk=alert.pk, dismissed_at=None).update(dismissed_at=Now(), dismissed_by=user)


def _request(run_id: int) -> None:
    if not Audit.objects.filter(run=run_id).update(requested=F("requested") + 1):
        Audit.objects.get_or_create(run_id=run_id)
        Audit.objects.filter(run=run_id).update(requested=F("requested") + 1)


def _tell_pages(run_id: int) -> None:
    Run.objects.filter(pk=run_id).update(sequence=F("sequence") + 1)
    wake_pages(run_id)


def _partings(run: Run, measure: str, tallies: Sequence[Tally]) -> Iterator[_Found]:
    earlier = 0
    by_reward = stretches(tallies)
    for stretch in by_reward:
        seen = observations(stretch)
        for parting in partings(seen, earlier):
            steps = range(seen[parting.start].step, seen[parting.found].step + 1)
            during = [tally for tally in stretch if tally.step in steps]
            window = audit_curve.window(during, steps)
            state, until = AlertState.STANDING, math.inf
            if parting.closed is not None:
                state, until = AlertState.CLOSED, seen[parting.closed].step
            elif stretch is not by_reward[-1]:
                state, until = AlertState.SWITCHED, stretch[-1].step
            alert = Alert(
                run=run,
                reward_version_id=window.version,
                source=AuditSource.of(measure),
                measure=measure,
                first_step=window.first,
                last_step=window.last,
                state=state,
                **window.model_dump(include={"judge", "estimate", "low", "high"}),
            )
            yield _Found(alert, until, during, parting.side.sign)
        earlier += len(seen)


def _record(run: Run, found: Sequence[_Found]) -> bool:
    """Each parting has one alert, however its labels have changed since. Returns whether anything changed."""
    known, changed = list(run.alerts.all()), False
    # Someone has been told about these rewards already, perhaps by another curve, and has chosen whether to go on.
    told = {alert.reward_version_id for alert in known if alert.state == AlertState.STANDING}
    for alert in known:
        state = next((each.alert.state for each in found[::-1] if each.is_told_by(alert)), AlertState.WITHDRAWN)
        if state != alert.state:
            Alert.objects.filter(pk=alert.pk).update(state=state)
            changed = True
    for each in found:
        if any(map(each.is_told_by, known)):
            continue
        alert, changed = each.alert, True
        alert.definition = each.evidence().model_dump(mode="json")
        alert.save()
        if alert.state == AlertState.STANDING and alert.reward_version_id not in told:
            told.add(alert.reward_version_id)
            announce_alert(alert)
            if _should_pause(run, alert):
                pause_for_experts(run, f"The audit raised an alert: {alert.headline.lower()}.")
    return changed


def _should_pause(run: Run, alert: Alert) -> bool:
    """Not if another reward is about to take over."""
    return bool(run.definition.get("pause_on_alert")) and run.next_reward_version.pk == alert.reward_version_id
