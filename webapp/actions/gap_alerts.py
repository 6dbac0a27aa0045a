"""Raises an alert when a run's sampler gap grows, and clears it when the gap recovers."""

from django.db.models import QuerySet

from webapp.actions.announcements import announce_gap
from webapp.models import Run, StepMetrics
from webapp.statistics.sampler_gap import A_STEP_BEHIND, READINGS, SAME_WEIGHTS, excess, has_recovered
from workers.events import StepDone

# A step whose groups all tie measures no gap. Only so many steps are searched, so the cost stays the same.
_STEPS_READ = 10 * READINGS


def watch_gap(run: Run, event: StepDone) -> None:
    """Called once the step's metrics are stored, in the transaction that holds the run and tells its pages."""
    if "sampler_gap" not in event.metrics:
        return
    first = _gaps(run.metrics.filter(step__lte=_STEPS_READ))[:READINGS]
    latest = _gaps(run.metrics.filter(step__gt=event.step - _STEPS_READ))[-READINGS:]
    lags = run.spec.used("overlap") == "step"
    limits = A_STEP_BEHIND if lags else SAME_WEIGHTS
    if standing := run.gap_alerts.standing():
        # Steps that are done again after a resume lead up to the alert, and are no recovery from it.
        if event.step > standing.step and has_recovered(first, latest, limits):
            standing.recovered_step = event.step
            standing.save(update_fields=["recovered_step"])
    elif (found := excess(first, latest, limits)) and not run.gap_alerts.filter(
        recovered_step__gte=event.step
    ).exists():
        announce_gap(run.gap_alerts.create(step=event.step, gap=found.gap, grown_from=found.grown_from, lags=lags))


def _gaps(steps: QuerySet[StepMetrics]) -> list[float]:
    return [gap for gap in steps.order_by("step").values_list("values__sampler_gap", flat=True) if gap is not None]
