"""The angle between two updates, over any set of tensors flattened into one vector."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from workers.diagnostics.findings import ModuleOverlap


@dataclass(frozen=True)
class Alignment:
    """No cosine where either update is zero."""

    first_norm: float
    second_norm: float
    cosine: float | None
    principal_angle: float | None  # The mean of all the tensors' principal angles.

    @property
    def angle(self) -> float | None:
        return None if self.cosine is None else math.degrees(math.acos(self.cosine))

    @property
    def orthogonal_share(self) -> float | None:
        """‖second − its projection on the first‖ / ‖second‖, which is the angle's sine."""
        return None if self.cosine is None else math.sqrt(1 - self.cosine**2)


def alignment(modules: Sequence[ModuleOverlap]) -> Alignment:
    first = math.sqrt(sum(module.first_squared for module in modules))
    second = math.sqrt(sum(module.second_squared for module in modules))
    product = sum(module.product for module in modules)
    cosine = max(-1.0, min(product / (first * second), 1.0)) if first and second else None
    angles = [angle for module in modules for angle in module.principal_angles]
    return Alignment(first, second, cosine, statistics.fmean(angles) if angles else None)
