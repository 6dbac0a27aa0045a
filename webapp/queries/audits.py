"""A run's audit for its pages. It reads what the last check stored, never the labels."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import attrgetter
from typing import Any
from uuid import UUID

from webapp.models import Alert, AlertState, Audit, AuditSource, RewardVersion, Rollout, Run
from webapp.statistics.audit_curve import Curve, Window
from webapp.statistics.audit_tallies import Checked

_ASKED = {"correctness": "Correct or not", "criteria": "Verdicts on the criteria", "rating": "Ratings"}
_CLIPPING_WORTH_TELLING = 0.05
_MOST_WINDOWS_DRAWN = 100


@dataclass(frozen=True)
class ShownCurve:
    curve: Curve
    versions: dict[int, RewardVersion] | None = None  # Read when they are needed, if not given.

    @property
    def is_hidden(self) -> bool:
        return AuditSource.of(self.curve.measure) == AuditSource.HIDDEN

    @property
    def auditors(self) -> str:
        return str(AuditSource.of(self.curve.measure).label)

    @property
    def title(self) -> str:
        asked, _, term = self.curve.measure.partition(":")
        judge = f"Term “{term}”" if term else "Judge"
        return f"{judge} and {self.auditors.lower()}" + ("" if self.is_hidden else f": {_ASKED[asked].lower()}")

    @cached_property
    def counts(self) -> dict[str, int]:
        return {name: self.curve.total(name) for name in ("labels", "waiting", "declined", "not_blind")}

    @property
    def is_clipped(self) -> bool:
        return self.curve.clipped >= _CLIPPING_WORTH_TELLING

    @property
    def rows(self) -> list[tuple[Window, RewardVersion]]:
        """The latest first."""
        used = {window.version for window in self.curve.windows}
        versions = self.versions or RewardVersion.objects.select_related("reward").defer("definition").in_bulk(used)
        return [(window, versions[window.version]) for window in self.curve.windows[::-1]]

    @cached_property
    def thinned(self) -> list[Window]:
        return _thinned(self.curve.windows)


@dataclass(frozen=True)
class ShownAlert:
    alert: Alert
    examples: list[tuple[Checked, Rollout]]
    latest: Window | None  # Of its curve and reward, if labels have reached one that begins after it.


class RunAudit:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._stored = Audit.objects.filter(run=run).defer("definition").first() or Audit()
        self.alerts = list(run.alerts.select_related("reward_version__reward", "dismissed_by"))

    @cached_property
    def curves(self) -> list[ShownCurve]:
        return _curves(self._run.key, self._stored.checked) if self._stored.pk else []

    @property
    def is_due(self) -> bool:
        return self._stored.requested > self._stored.checked

    @cached_property
    def is_expected(self) -> bool:
        """Whether anything is set up that will draw a curve."""
        sampling = self._run.queues.filter(audit_share__gt=0, blind=True, archived=False, kind="experts")
        return bool(self._run.definition.get("hidden_reference")) or any(each.questions.measure for each in sampling)

    @property
    def standing(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.state == AlertState.STANDING]

    @property
    def to_show(self) -> list[ShownAlert]:
        """Only the first has examples, or two curves' alerts would push the charts out of sight."""
        unread = sorted((alert for alert in self.standing if not alert.dismissed_at), key=lambda alert: alert.source)
        return self._shown(unread[:1]) + [ShownAlert(alert, [], self._latest(alert)) for alert in unread[1:]]

    @property
    def history(self) -> list[ShownAlert]:
        return self._shown(self.alerts)

    def chart_data(self, *, thinned: bool = False) -> list[dict[str, Any]]:
        return [
            {
                "measure": shown.curve.measure,
                "title": shown.title,
                "auditors": shown.auditors,
                "windows": [_point(window) for window in (shown.thinned if thinned else shown.curve.windows)],
                "alerts": [
                    alert.last_step
                    for alert in self.alerts
                    if alert.measure == shown.curve.measure and alert.state != AlertState.WITHDRAWN
                ],
            }
            for shown in self.curves
        ]

    def result(self) -> dict[str, Any]:
        """For `gradeloop train`. A run with no audit adds nothing."""
        if not self.curves:
            return {}
        figures = ("judge", "estimate", "low", "high")
        windows = [
            {"source": AuditSource.of(shown.curve.measure), "first_step": window.first, "last_step": window.last}
            | {name: getattr(window, name) for name in (*figures, "labels")}
            for shown in self.curves
            for window in shown.curve.windows
        ]
        told = ("source", "first_step", "last_step", *figures, "state")
        return {
            "audit": windows,
            "alerts": [{name: getattr(each, name) for name in told} for each in self.alerts[::-1]],
        }

    def _shown(self, alerts: list[Alert]) -> list[ShownAlert]:
        wanted = [each.rollout for alert in alerts for each in alert.evidence.examples]
        found = Rollout.objects.select_related("group").in_bulk(wanted)
        return [
            ShownAlert(
                alert,
                [(each, found[each.rollout]) for each in alert.evidence.examples if each.rollout in found],
                self._latest(alert),
            )
            for alert in alerts
        ]

    def _latest(self, alert: Alert) -> Window | None:
        curves = (shown.curve for shown in self.curves if shown.curve.measure == alert.measure)
        latest_first = (each for curve in curves for each in reversed(curve.windows))
        since = takewhile(lambda each: each.first > alert.last_step, latest_first)
        return next((each for each in since if each.version == alert.reward_version_id and each.labels), None)


@lru_cache(maxsize=8)
def _curves(run_key: UUID, _checked: int) -> list[ShownCurve]:
    """They may have a window for every few steps, and change only with the number of the check."""
    return [ShownCurve(curve) for curve in Audit.objects.get(run__key=run_key).curves]


def _thinned(windows: list[Window]) -> list[Window]:
    """Intervals cannot be averaged, so from each stretch come those with the extreme scores and the extreme gaps."""
    if len(windows) <= _MOST_WINDOWS_DRAWN:
        return windows
    size, kept = math.ceil(4 * len(windows) / _MOST_WINDOWS_DRAWN), [windows[0], windows[-1]]
    for start in range(0, len(windows), size):
        stretch = windows[start : start + size]
        labelled = [window for window in stretch if window.gap is not None]
        for among, figure in ((stretch, attrgetter("judge")), (labelled, attrgetter("gap"))):
            kept += [min(among, key=figure), max(among, key=figure)] if among else []
    return sorted({window.first: window for window in kept}.values(), key=attrgetter("first"))


def _point(window: Window) -> list[float | None]:
    figures = (window.judge, window.estimate, window.low, window.high)
    return [*window.covered, window.version, *(None if each is None else round(each, 3) for each in figures)]
