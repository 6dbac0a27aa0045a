"""Means over examples, with 95% intervals. The example is what is resampled, however many answers it has."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

from webapp.statistics.resampling import Estimate, Sample, as_a_share

Key = TypeVar("Key", bound=Hashable)


def mean_of(values: Iterable[float]) -> Estimate:
    return Sample([value] for value in values).mean(float)


def share_of(values: Iterable[float]) -> Estimate:
    """For values from 0 to 1, so that all or none has an interval too."""
    return as_a_share(mean_of(values))


def paired_difference(first: Mapping[Key, float], second: Mapping[Key, float]) -> Estimate:
    """The second less the first, over the examples that both have."""
    return mean_of(second[key] - value for key, value in first.items() if key in second)


def mean_score(scores: Collection[float]) -> Estimate:
    """For rewards, which usually run from 0 to 1 but need not."""
    return share_of(scores) if all(0 <= score <= 1 for score in scores) else mean_of(scores)
