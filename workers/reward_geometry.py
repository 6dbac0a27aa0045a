"""Which rollouts' rewards disagree with the direction that a step's hidden states give to “better”."""

from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray
from scipy.stats import gaussian_kde
from sklearn.neural_network import MLPClassifier

from workers.remembering import unit_vectors

_WIDTH, _RATE, _BATCH = 512, 1e-4, 64
_HELD_OUT_SHARE, _GOOD_ENOUGH = 0.2, 0.85
_MOST_PAIRS_LEARNED = 2048
_GRID = 512


def scores(
    states: Sequence[Sequence[float]], pairs: Sequence[tuple[int, int, float]], epochs: int, seed: int
) -> list[float]:
    """For each state. A pair is the better one's place, the worse one's, and the gap between their rewards."""
    better, worse, gaps = map(numpy.array, zip(*pairs, strict=True))
    rows = numpy.asarray(states, dtype=numpy.float32)
    directions = rows[better] - rows[worse]
    (first, second, _), (first_bias, second_bias, _) = _projector(directions, gaps, epochs, seed)
    penalties = disagreements(numpy.maximum(directions @ first + first_bias, 0) @ second + second_bias)
    totals = numpy.bincount(numpy.concatenate([better, worse]), numpy.tile(penalties, 2), len(rows))
    return list(map(float, totals))


def disagreements(projections: NDArray[Any]) -> NDArray[Any]:
    units = unit_vectors(projections)
    return 1 - units @ unit_vectors(units.mean(0))


def outliers(scores: Sequence[float], thinness: float, most_share: float) -> list[int]:
    """The places of the highest. Rollouts that are in no pair score 0, and say nothing of the density."""
    values = numpy.array([score for score in scores if score > 0])
    if len(values) < 2 or numpy.isclose(values.min(), values.max()):
        return []
    grid = numpy.linspace(values.min(), values.max(), _GRID)
    density = gaussian_kde(values, "scott")(grid)
    thin = grid[(grid > grid[density.argmax()]) & (density < thinness * density.max())]
    limit = thin[0] if len(thin) else values.mean() + 2 * values.std()
    highest = sorted(range(len(scores)), key=lambda place: -scores[place])[: int(most_share * len(scores))]
    return [place for place in highest if scores[place] > limit]


def _projector(directions: NDArray[Any], gaps: NDArray[Any], epochs: int, seed: int) -> tuple[Any, Any]:
    """The weights and biases of a network that has learned to tell each direction from its opposite."""

    def both_ways(places: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        own = directions[places]
        return numpy.concatenate([own, -own]), numpy.repeat([1, 0], len(places)), numpy.tile(gaps[places], 2)

    order = numpy.random.default_rng(seed).permutation(len(directions))[:_MOST_PAIRS_LEARNED]
    count = int(_HELD_OUT_SHARE * len(order))
    learned, checked = both_ways(order[count:]), both_ways(order[:count] if count else order)
    sizes, batch = (max(directions.shape[1] // 2, 1), _WIDTH), min(_BATCH, len(learned[0]))
    network = MLPClassifier(sizes, learning_rate_init=_RATE, batch_size=batch, random_state=seed)
    for _ in range(epochs):
        network.partial_fit(*learned[:2], sample_weight=learned[2], classes=[0, 1])
        if network.score(*checked[:2]) >= _GOOD_ENOUGH:
            break
    return network.coefs_, network.intercepts_
