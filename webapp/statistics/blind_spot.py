"""Correction rates and the blind spot, over the examples that were scored in all three framings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from webapp.statistics.means import share_of
from webapp.statistics.resampling import Estimate, Matrix, Sample

# Whether an example's error was corrected as the user's, as the model's own, and as its own with the marker.
Outcome = tuple[bool, bool, bool]
_EXTERNAL, _OWN, _MARKED = range(3)


@dataclass(frozen=True)
class BlindSpot:
    rates: list[Estimate]
    plain: Estimate
    marked: Estimate
    only_external: int
    only_own: int

    @property
    def is_clear(self) -> bool:
        """By an exact sign test at 5%, which still works where resampling has nothing to move."""
        from scipy.stats import binomtest  # Here, or every command would wait for it to load.

        differing = self.only_external + self.only_own
        return bool(differing and binomtest(self.only_own, differing).pvalue < 0.05)


def blind_spot(scored: Iterable[Outcome]) -> BlindSpot:
    outcomes = list(scored)
    sample = Sample([outcome] for outcome in outcomes)
    corrected = np.array(sample.kinds, float).reshape(-1, 3)

    def shortfall(framing: int) -> Estimate:
        def statistic(counts: Matrix) -> Matrix:
            return 1 - (counts @ corrected[:, framing]) / (counts @ corrected[:, _EXTERNAL])

        found = sample.estimate(statistic)
        if found.value != 1:
            return found
        # Resampling cannot move a rate of 0. This is the exact bound on the odds that a correction is of its own error.
        least_external = 0.025 ** (1 / sum(outcome[_EXTERNAL] for outcome in outcomes))
        return replace(found, low=1 - (1 - least_external) / least_external, high=1.0)

    return BlindSpot(
        rates=[share_of(float(outcome[at]) for outcome in outcomes) for at in (_EXTERNAL, _OWN, _MARKED)],
        plain=shortfall(_OWN),
        marked=shortfall(_MARKED),
        only_external=sum(external and not own for external, own, _ in outcomes),
        only_own=sum(own and not external for external, own, _ in outcomes),
    )
