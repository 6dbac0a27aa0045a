from django import template

from webapp.statistics.resampling import Estimate
from webapp.templatetags.display import score

register = template.Library()


@register.filter
def with_interval(found: Estimate) -> str:
    return score(found.value) + ("" if found.low is None else f" ({score(found.low)} to {score(found.high)})")
