"""What paired differences show."""

from collections.abc import Sequence
from typing import Literal

from webapp.statistics.resampling import Estimate

Verdict = Literal["better", "worse", "no difference shown", "not comparable"]

ROUNDING = 1e-9
# Five changes all go one way by chance 1 time in 16, though a bootstrap interval over them can be clear of zero.
FEWEST_CHANGES = 6


def verdict_on(differences: Sequence[float], estimate: Estimate, *, even: float = 0.0) -> Verdict:
    """`estimate` is of their mean, and has no interval where they are all alike. At `even`, neither side is ahead."""
    if estimate.value is None:
        return "not comparable"
    if sum(abs(difference - even) > ROUNDING for difference in differences) < FEWEST_CHANGES:
        return "no difference shown"
    low, high = (estimate.value if end is None else end for end in (estimate.low, estimate.high))
    if low > even + ROUNDING:
        return "better"
    return "worse" if high < even - ROUNDING else "no difference shown"
