"""The spectral radius of a matrix that is known only by what it does to a vector."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

Vector = NDArray[np.float64]

_BASIS = 24
_RESTARTS = 20
_TOLERANCE = 1e-4


def spectral_radius(multiply: Callable[[Vector], Vector], size: int) -> float | None:
    """By Arnoldi's method, since power iteration never settles on a complex pair. None if this does not either."""
    if size <= _BASIS:
        return float(np.abs(np.linalg.eigvals([multiply(unit) for unit in np.eye(size)])).max())
    start = np.random.default_rng(0).standard_normal(size)
    if not np.isfinite(multiply(start)).all():
        return None
    operator = LinearOperator((size, size), multiply, dtype=np.float64)
    try:
        largest = eigs(operator, 1, v0=start, ncv=_BASIS, maxiter=_RESTARTS, tol=_TOLERANCE, return_eigenvectors=False)
    except ArpackError:
        return None
    return float(np.abs(largest).max())
