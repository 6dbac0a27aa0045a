"""When the gap between the sampler's and the trainer's log-probabilities is worth an alert. Gaps are nats a token."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

READINGS = 10  # Of the run's first steps, and of its latest.
_OF_READINGS_OVER = 8
_IN_A_ROW = 3
_RECOVERED_SHARE = 0.75  # Of the limit, so that a gap which hovers about it raises one alert.


@dataclass(frozen=True)
class Limits:
    harmless: float  # However much it has grown.
    growth: float
    large: float  # Even if it has always been so.


# Rounding in bfloat16 leaves a gap of about 0.005 to 0.03.
SAME_WEIGHTS = Limits(harmless=0.05, growth=2, large=0.15)
# A sampler that is a step behind also differs by that step's update, which swells whenever learning speeds up.
A_STEP_BEHIND = Limits(harmless=0.25, growth=3, large=0.5)


@dataclass(frozen=True)
class Excess:
    gap: float
    grown_from: float | None  # None if it was already large over the run's first steps.


def excess(first: Sequence[float], latest: Sequence[float], limits: Limits) -> Excess | None:
    """Each holds up to READINGS gaps, oldest first. `first` is empty if the run's early steps measured none."""
    usual = median(first) if first else None
    if len(latest) >= _IN_A_ROW and min(latest[-_IN_A_ROW:]) > limits.large:
        gap = median(latest[-_IN_A_ROW:])
    elif sum(each > _limit(first, limits) for each in latest) >= _OF_READINGS_OVER:
        gap = median(latest)
    else:
        return None
    return Excess(gap, usual if usual is not None and usual * limits.growth <= gap else None)


def has_recovered(first: Sequence[float], latest: Sequence[float], limits: Limits) -> bool:
    under = sum(each < _RECOVERED_SHARE * _limit(first, limits) for each in latest)
    return under >= _OF_READINGS_OVER and excess(first, latest, limits) is None


def _limit(first: Sequence[float], limits: Limits) -> float:
    return min(limits.large, max(limits.harmless, limits.growth * median(first))) if first else limits.large
