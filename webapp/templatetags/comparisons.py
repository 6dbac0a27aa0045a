"""How a difference is shown."""

from django import template

from webapp.statistics.resampling import Estimate

register = template.Library()

_TONES = {"better": ("good", "succeeded"), "worse": ("error", "failed"), "not comparable": ("warning", "waiting")}


@register.filter
def note_tone(verdict: str) -> str:
    return _TONES.get(verdict, ("neutral", ""))[0]


@register.filter
def badge_tone(verdict: str) -> str:
    return _TONES.get(verdict, ("neutral", ""))[1]


@register.filter
def gap(value: float | None) -> str:
    """A small one keeps two figures, or an interval that is clear of zero could be shown to end at it."""
    if value is None:
        return "–"
    if abs(value) < 1e-9:
        return "0"
    return (f"{value:+.3f}" if abs(value) >= 0.001 else f"{value:+.2g}").replace("-", "−")


@register.filter
def interval(estimate: Estimate) -> str:
    return "" if estimate.low is None else f"{gap(estimate.low)} to {gap(estimate.high)}"


@register.filter
def mean_score(value: float | None) -> str:
    return "–" if value is None else f"{value:z.3f}".replace("-", "−")
