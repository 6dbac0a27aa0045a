"""Keeps each step's tally for the audit up to date."""

import math
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime

from webapp.models import Run, StepTally
from webapp.queries.tallies import Measure, read_tallies
from webapp.statistics.audit_tallies import Tally

_STEPS_AT_ONCE = 50
_MEASURES_REMEMBERED = 8


class OutOfTime(Exception):
    """What was read is kept, and the next call goes on from there."""


@dataclass(frozen=True)
class _Reading:
    """Never changed once it is remembered, so threads can share it."""

    last_metrics: int = 0
    stamps: dict[int, str] = field(default_factory=dict)
    tallies: dict[int, Tally | None] = field(default_factory=dict)  # Of every step, in order.


# This process's last reading of each measure, which spares it loading every step's tally again.
_remembered: dict[tuple[int, datetime, str], _Reading] = {}
_remembering = threading.Lock()


def current_tallies(run: Run, measure: Measure, deadline: float = math.inf) -> list[Tally]:
    """In order of step. Only new steps, and those whose labels have changed, are read again."""
    key = (run.pk, run.created_at, measure.name)
    before = _remembered.get(key, _Reading())
    # Stamps are read before what they stamp, so a label that comes in between is picked up next time.
    stamps = measure.stamps()
    # Steps that are done again are always the latest, so if the last one stands, all do.
    new = dict(run.metrics.filter(step__gte=next(reversed(before.tallies), 0)).values_list("step", "pk"))
    if before.tallies and new.pop(next(reversed(before.tallies)), None) != before.last_metrics:
        before, new = _Reading(), dict(run.metrics.values_list("step", "pk"))

    tallies = before.tallies | dict.fromkeys(new)
    stored = _stored(run, measure, new, stamps)
    tallies |= stored
    changed = {step for step, _ in stamps.items() ^ before.stamps.items() if step in before.tallies}
    stale = sorted(changed | new.keys() - stored.keys())
    for at in range(0, len(stale), _STEPS_AT_ONCE):
        if at and time.monotonic() >= deadline:
            with _remembering:
                _remembered.pop(key, None)  # So that the next call starts from what has been stored.
            raise OutOfTime
        tallies |= _read(run, measure, stale[at : at + _STEPS_AT_ONCE], stamps)

    with _remembering:
        _remembered.pop(key, None)
        _remembered[key] = _Reading(next(reversed(new.values()), before.last_metrics), stamps, tallies)
        if len(_remembered) > _MEASURES_REMEMBERED:
            del _remembered[next(iter(_remembered))]
    return [tally for tally in tallies.values() if tally]


def _stored(run: Run, measure: Measure, steps: dict[int, int], stamps: dict[int, str]) -> dict[int, Tally | None]:
    """Those of these steps, which follow one another, that are up to date in the database."""
    if not steps:
        return {}
    kept = StepTally.objects.filter(metrics__run=run, metrics__step__gte=min(steps), measure=measure.name)
    return {
        step: Tally.model_validate(definition) if definition else None
        for step, stamp, definition in kept.values_list("metrics__step", "stamp", "definition")
        if step in steps and stamp == stamps.get(step, "")
    }


def _read(run: Run, measure: Measure, steps: list[int], stamps: dict[int, str]) -> dict[int, Tally | None]:
    metrics_ids = dict(run.metrics.filter(step__in=steps).values_list("step", "pk"))
    tallies = {tally.step: tally for tally in read_tallies(run, measure, steps)}
    rows = [
        StepTally(
            metrics_id=metrics_id,
            measure=measure.name,
            stamp=stamps.get(step, ""),
            definition=tallies[step].model_dump(mode="json", exclude_defaults=True) if step in tallies else {},
        )
        for step, metrics_id in metrics_ids.items()
    ]
    StepTally.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["metrics", "measure"], update_fields=["stamp", "definition"]
    )
    return {step: tallies.get(step) for step in steps}
