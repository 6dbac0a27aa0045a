"""Means over examples, with 95% intervals. The example is what is resampled, however many answers it has."""

from collections.abc import Collection, Iterable

from webapp.statistics.resampling import Estimate, Sample, as_a_share


def mean_of(values: Iterable[float]) -> Estimate:
    return Sample([value] for value in values).mean(float)


def share_of(values: Iterable[float]) -> Estimate:
    """For values from 0 to 1, so that all or none has an interval too."""
    return as_a_share(mean_of(values))


def mean_score(scores: Collection[float]) -> Estimate:
    """For rewards, which usually run from 0 to 1 but need not."""
    return share_of(scores) if all(0 <= score <= 1 for score in scores) else mean_of(scores)
