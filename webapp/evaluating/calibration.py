"""Whether stated confidence means anything: the expected calibration error, and the risk-coverage curve.

Answers are kept from the most confident down, and the risk is the share of those kept that fail. AURC is its mean over
every number kept, which is Σ (Hₙ − Hₙ₋ₖ) / n over the failures' ranks k (arXiv:2607.03528). Ties share their weight.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from webapp.evaluating.summary import Calibration, Coverage, ReliabilityBin
from webapp.statistics.resampling import Estimate, Matrix, Sample, sums_by

Statement = tuple[float, bool]  # An answer's confidence, and whether it passed.

_BINS = 10
_MOST_POINTS = 100


def calibration_of(by_example: Sequence[Sequence[Statement]]) -> Calibration | None:
    statements = [statement for example in by_example for statement in example]
    if not statements:
        return None
    bins, passes = _bins(statements), sum(passed for _, passed in statements)
    failures = len(statements) - passes
    return Calibration(
        answers=len(statements),
        confidence=fmean(confidence for confidence, _ in statements),
        accuracy=passes / len(statements),
        ece=sum(each.answers * abs(each.accuracy - each.confidence) for each in bins) / len(statements),
        brier=fmean((confidence - passed) ** 2 for confidence, passed in statements),
        aurc=_aurc_with_interval(by_example),
        best_aurc=float(_aurc(np.array([[passes, failures]], float), np.array([[0, failures]], float))[0]),
        bins=bins,
        curve=_curve(statements),
    )


def _bins(statements: Sequence[Statement]) -> list[ReliabilityBin]:
    """Each includes its upper edge, as in Guo et al. (2017)."""
    binned: dict[int, list[Statement]] = defaultdict(list)
    for statement in statements:
        binned[max(int(np.ceil(round(statement[0] * _BINS, 9))) - 1, 0)].append(statement)
    return [
        ReliabilityBin(
            low=at / _BINS,
            high=(at + 1) / _BINS,
            answers=len(held),
            confidence=fmean(confidence for confidence, _ in held),
            accuracy=fmean(passed for _, passed in held),
        )
        for at, held in sorted(binned.items())
    ]


def _aurc_with_interval(by_example: Sequence[Sequence[Statement]]) -> Estimate:
    sample = Sample(by_example)
    levels, level_of = np.unique([-confidence for confidence, _ in sample.kinds], return_inverse=True)
    failed = np.array([not passed for _, passed in sample.kinds])
    return sample.estimate(
        lambda counts: _aurc(sums_by(counts, level_of, len(levels)), sums_by(counts * failed, level_of, len(levels)))
    )


def _aurc(answers: Matrix, failures: Matrix) -> Matrix:
    """A row for each sample, and a column for each level of confidence from the highest down."""
    kept = answers.cumsum(axis=1).astype(int)
    total = kept[:, -1:]
    harmonic = np.concatenate([[0.0], (1 / np.arange(1, total.max() + 1)).cumsum()])
    # The weights of the t most confident answers add up to t (Hₙ - Hₜ + 1).
    weights = np.diff(kept * (harmonic[total] - harmonic[kept] + 1), axis=1, prepend=0)
    areas: Matrix = (weights * failures / np.maximum(answers, 1)).sum(axis=1) / total[:, 0]
    return areas


def _curve(statements: Sequence[Statement]) -> list[Coverage]:
    """Part of a tie is taken to fail as often as the whole of it."""
    levels, level_of, sizes = np.unique([-each for each, _ in statements], return_inverse=True, return_counts=True)
    failing = np.bincount(level_of, [not passed for _, passed in statements]) / sizes
    failures, confidences = np.repeat(failing, sizes).cumsum(), np.repeat(-levels, sizes)
    kept = np.unique(np.linspace(1, len(statements), _MOST_POINTS).round().astype(int))
    return [
        Coverage(coverage=count / len(statements), risk=failures[count - 1] / count, confidence=confidences[count - 1])
        for count in kept
    ]
