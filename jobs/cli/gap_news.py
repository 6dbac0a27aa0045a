"""What `gradeloop train` says of a run's sampler gap."""

from jobs.cli.startup import say
from webapp.models import Run


class GapNews:
    """Tells of each alert once, and of its end. One that stands as the command starts is told too."""

    def __init__(self, run: Run) -> None:
        self._alerts = run.gap_alerts
        self._last_ended = max(self._alerts.exclude(recovered_step=None).values_list("pk", flat=True), default=0)
        self._last_raised = self._last_ended

    def tell(self) -> None:
        for alert in self._alerts.filter(pk__gt=self._last_ended):
            if alert.pk > self._last_raised:
                self._last_raised = alert.pk
                say(f"Alert: {alert.sentence}")
            if alert.recovered_step is not None:
                self._last_ended = alert.pk
                say(f"The sampler gap had recovered by step {alert.recovered_step:,}.")
