"""Logistic regression that learns a step at a time, and is small enough to keep in a checkpoint."""

import math
from collections.abc import Sequence
from operator import mul
from statistics import fmean

from pydantic import BaseModel

Vector = Sequence[float]


class OnlineLogistic(BaseModel):
    """Untrained, it gives everything a half."""

    weights: list[float] = []
    intercept: float = 0.0

    def probability(self, row: Vector) -> float:
        return (1 + math.tanh(self._logit(row) / 2)) / 2  # This form cannot overflow.

    def learn(self, positives: Sequence[Vector], negatives: Sequence[Vector], rate: float) -> float:
        """One step down −log p(positive) − log(1 − p(negative)), each a mean. Returns that loss, before the step."""
        loss = fmean(_softplus(-self._logit(row)) for row in positives)
        loss += fmean(_softplus(self._logit(row)) for row in negatives)
        errors = [(1 - self.probability(row)) / len(positives) for row in positives]
        errors += [-self.probability(row) / len(negatives) for row in negatives]
        slopes = [math.fsum(map(mul, errors, column)) for column in zip(*positives, *negatives, strict=True)]
        weights = self.weights or [0.0] * len(slopes)
        self.weights = [weight + rate * slope for weight, slope in zip(weights, slopes, strict=True)]
        self.intercept += rate * math.fsum(errors)
        return loss

    def _logit(self, row: Vector) -> float:
        return self.intercept + math.fsum(map(mul, self.weights, row))


def _softplus(value: float) -> float:
    return max(value, 0) + math.log1p(math.exp(-abs(value)))
