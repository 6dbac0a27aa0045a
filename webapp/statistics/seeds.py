"""How much a result varies from one seed to the next."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

_LEVEL = 0.05


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # The sample's standard deviation, which takes two seeds.
    low: float
    high: float
    count: int


def spread_of(values: Iterable[float | None]) -> Spread | None:
    """Over those that there are."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    deviation = statistics.stdev(known) if len(known) > 1 else None
    return Spread(statistics.fmean(known), deviation, min(known), max(known), len(known))


def are_told_apart(first: Spread, second: Spread) -> bool:
    """By Welch's two-sided t-test at 5%. One seed tells nothing apart."""
    if first.deviation is None or second.deviation is None:
        return False
    if not (first.deviation or second.deviation):
        return first.high != second.high
    from scipy.stats import ttest_ind_from_stats

    test = ttest_ind_from_stats(
        first.mean, first.deviation, first.count, second.mean, second.deviation, second.count, equal_var=False
    )
    return bool(test.pvalue < _LEVEL)
