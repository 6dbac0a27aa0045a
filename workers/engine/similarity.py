"""How alike two updates are, and two sets of hidden states. Sums are taken in float64."""

import torch
from torch import Tensor

from workers.diagnostics.findings import ModuleOverlap
from workers.engine.updates import Change, Update

_TOP = 10
# A direction whose singular value is under this share of the largest is float32's rounding, and points anywhere.
_NEGLIGIBLE = 1e-5


def overlap(name: str, first: Change | None, second: Change | None, device: torch.device) -> ModuleOverlap:
    """An update that leaves the tensor alone is None."""
    ours, theirs = (change.whole(device).double().flatten() if change else None for change in (first, second))
    return ModuleOverlap(
        name=name,
        product=_dot(ours, theirs),
        first_squared=_dot(ours, ours),
        second_squared=_dot(theirs, theirs),
        principal_angles=_principal_angles(first, second, device) if first and second and first.up.ndim == 2 else [],
    )


def _dot(first: Tensor | None, second: Tensor | None) -> float:
    return 0.0 if first is None or second is None else float(first @ second)


def _principal_angles(first: Change, second: Change, device: torch.device) -> list[float]:
    ours_OK, theirs_OK = _leading_directions(first, device), _leading_directions(second, device)
    count = min(ours_OK.shape[1], theirs_OK.shape[1])
    if not count:
        return []
    cosines_K = torch.linalg.svdvals(ours_OK[:, :count].T @ theirs_OK[:, :count])
    angles: list[float] = cosines_K.clamp(max=1).acos().rad2deg().tolist()
    return angles


def _leading_directions(change: Change, device: torch.device) -> Tensor:
    """Its top left singular vectors. Factors need only an SVD as tall as their rank."""
    up = change.up.to(device).double()
    if change.down is None:
        left_OK, values_K, _ = torch.linalg.svd(up, full_matrices=False)
    else:
        basis_OR, within_RR = torch.linalg.qr(up)
        left_RK, values_K, _ = torch.linalg.svd(within_RR @ change.down.to(up), full_matrices=False)
        left_OK = basis_OR @ left_RK
    leading_OK: Tensor = left_OK[:, values_K > _NEGLIGIBLE * values_K[0]][:, :_TOP]
    return leading_OK


def start_cosine(first: Update, second: Update) -> float | None:
    """Between their A matrices, which begin at random and move little: near 0 unless they began alike."""
    pairs = [(first[name].down, second[name].down) for name in first if name in second]
    alike = [(a.double(), b.double()) for a, b in pairs if a is not None and b is not None and a.shape == b.shape]
    if not alike or len(alike) < len(pairs):
        return None
    product, ours, theirs = sum(torch.stack([(a * b).sum(), a.square().sum(), b.square().sum()]) for a, b in alike)  # type: ignore[misc]
    return float(product / (ours * theirs).sqrt()) if ours * theirs else None


def linear_cka(first_NH: Tensor, second_NH: Tensor) -> float | None:
    """None where the states do not vary, or for under three prompts, of which it is always 1."""
    centred = (states.double() - states.double().mean(0) for states in (first_NH, second_NH))
    ours_NN, theirs_NN = (states @ states.T for states in centred)
    scale = ours_NN.norm() * theirs_NN.norm()
    return float((ours_NN * theirs_NN).sum() / scale) if len(first_NH) > 2 and scale > 0 else None
