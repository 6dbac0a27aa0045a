"""Gradients that are the same to the last bit, whichever of a CPU's threads is first."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.utils import deterministic


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Where an index repeats, as at a shared prompt's end, torch's threads otherwise add its gradients in any order.

    A GPU is left alone, since there it would cost speed.
    """
    if device.type != "cpu":
        yield
        return
    mode, fills = torch.get_deterministic_debug_mode(), deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode("warn")
    # It would write over every new tensor.
    deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        deterministic.fill_uninitialized_memory = fills  # type: ignore[attr-defined]
