"""How values are shown."""

import re
import unicodedata
from typing import Any

from django import template
from django.template import defaultfilters
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString, mark_safe

register = template.Library()

_MISSING = "–"


@register.filter(is_safe=True)
@defaultfilters.stringfilter
def truncatechars(text: str, most: Any) -> str:
    """Django's own, less its walk through every character of a text that is short enough already."""
    if isinstance(most, int) and len(whole := unicodedata.normalize("NFC", text)) <= most:
        return whole
    return defaultfilters.truncatechars(text, most)


@register.filter
def with_code(text: str) -> SafeString:
    """Methods' descriptions also become the manual, so they put names in backticks."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", conditional_escape(text)))


@register.filter
def score(value: Any) -> str:
    return f"{value:z.2f}".replace("-", "−") if isinstance(value, int | float) else _MISSING


@register.filter
def amount(value: Any) -> str:
    """To three figures, for a number of any size, such as a loss."""
    if not isinstance(value, int | float):
        return _MISSING
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}").replace("-", "−")


@register.filter
def signed(value: Any) -> str:
    return ("+" if isinstance(value, int | float) and round(value, 2) > 0 else "") + score(value)


@register.filter
def signed_points(points: float) -> str:
    return f"{points:+g}".replace("-", "−")


@register.filter
def verdict_tone(verdict: Any) -> str:
    """The class of a badge: good where the verdict helps the reply, bad where it costs points."""
    values = verdict if isinstance(verdict, dict) else vars(verdict)
    if values["probability"] is None:
        return "waiting"
    return "succeeded" if (values["probability"] >= 0.5) == (values["points"] >= 0) else "failed"


@register.filter
def percent(value: Any) -> str:
    return f"{value:.0%}" if isinstance(value, int | float) else _MISSING


@register.filter
def duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} days {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """For a user's own keys: in a template, `.items` would find a column named "items" first."""
    return list(mapping.items())
