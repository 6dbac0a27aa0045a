"""What a run's steps say of specification gaming."""

from webapp.models import Run
from webapp.statistics.gaming import WINDOW, Gaming, rising_together
from workers.gaming import HEX_GAP


def gaming_in(run: Run) -> Gaming | None:
    """Over the steps that its latest reward has scored. Another's scores are not comparable."""
    if not run.definition.get("gameable_column"):
        return None
    switch = run.switches.filter(from_step__lte=run.step).last()
    steps = run.metrics.filter(step__gte=(switch and switch.from_step) or 1, values__has_keys=["reward", HEX_GAP])
    values = steps.values_list("values", flat=True)
    first, last = list(values[: 3 * WINDOW]), list(values.reverse()[:WINDOW])[::-1]
    return rising_together(first, last, len(first))
