"""What a run's steps say of specification gaming."""

from webapp.models import Run
from webapp.statistics.gaming import WINDOW, Gaming, rising_together
from workers.gaming import HEX_GAP

# A step may lack the gap, but a run that never has it must not be read from end to end.
_STEPS_SEARCHED = 1000


def gaming_in(run: Run) -> Gaming | None:
    """Over the steps that its latest reward has scored. Another's scores are not comparable."""
    if not run.definition.get("gameable_column"):
        return None
    switch = run.switches.filter(from_step__lte=run.step).last()
    since = (switch and switch.from_step) or 1
    values = run.metrics.filter(step__gte=since, values__has_keys=["reward", HEX_GAP]).values_list("values", flat=True)
    first = list(values.filter(step__lt=since + _STEPS_SEARCHED)[: 3 * WINDOW])
    last = list(values.filter(step__gt=run.step - _STEPS_SEARCHED).reverse()[:WINDOW])[::-1]
    return rising_together(first, last, len(first))
