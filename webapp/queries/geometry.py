"""What a comparison of two updates has found so far."""

import re
from collections import defaultdict
from typing import Any

from webapp.models import Run
from webapp.queries.stored_findings import findings_so_far
from webapp.statistics.geometry import Alignment, alignment
from workers.diagnostics.findings import GeometryStep, ModuleOverlap

_IN_A_LAYER = re.compile(r"(?:^|\.)([0-9]+)\.(.+)")
# Independent starts give a cosine within about 1/√(weights) of 0, and a shared one stays far above this.
_SHARED_START = 0.2


def _place(module: ModuleOverlap) -> tuple[int | None, str]:
    """Its layer, and what it is there."""
    found = _IN_A_LAYER.search(module.name)
    return (int(found[1]), found[2]) if found else (None, module.name)


class GeometryFindings:
    def __init__(self, run: Run) -> None:
        steps = list(findings_so_far(run, GeometryStep))
        self.weights, self.states = [*steps, GeometryStep(), GeometryStep()][:2]
        self.overall = alignment(self.weights.modules)
        points = [step.point for step in steps if step.point]
        self.base, self.line = next(iter(points), None), points[1:]

    @property
    def shares_start(self) -> bool | None:
        """Whether they began from one LoRA initialisation. None where neither is LoRA."""
        return (self.weights.start_cosine or 0) > _SHARED_START if self.weights.adapters else None

    @property
    def final_cka(self) -> float | None:
        return self.states.cka[-1] if self.states.cka else None

    def by_layer(self) -> list[tuple[int, Alignment, float | None]]:
        """With the CKA of the states that the layer puts out."""
        layers: defaultdict[int, list[ModuleOverlap]] = defaultdict(list)
        for module in self.weights.modules:
            if (layer := _place(module)[0]) is not None:
                layers[layer].append(module)
        cka = dict(enumerate(self.states.cka))
        return [(layer, alignment(layers[layer]), cka.get(layer)) for layer in sorted({*layers, *cka})]

    def by_kind(self) -> list[tuple[str, Alignment]]:
        kinds: defaultdict[str, list[ModuleOverlap]] = defaultdict(list)
        for module in self.weights.modules:
            kinds[_place(module)[1]].append(module)
        return [(kind, alignment(modules)) for kind, modules in kinds.items()]

    def by_module(self) -> list[tuple[ModuleOverlap, Alignment]]:
        return [(module, alignment([module])) for module in self.weights.modules]

    def result(self) -> dict[str, Any]:
        return {
            "cosine": self.overall.cosine,
            "angle": self.overall.angle,
            "orthogonal_share": self.overall.orthogonal_share,
            "mean_principal_angle": self.overall.principal_angle,
            "shares_lora_initialisation": self.shares_start,
            "cka": self.states.cka,
            "base_cross_entropy": self.base and self.base.cross_entropy,
            "line": [[point.position, point.cross_entropy] for point in self.line],
        }
