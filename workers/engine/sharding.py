"""A model divided among ranks by torch's FSDP2. Accelerate's plugin refuses CPU ranks, so it could not be tested."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FSDPModule, fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from transformers import PreTrainedModel

from workers.engine.ranks import Ranks
from workers.failure import RunFailure


class Shards:
    """Every rank must make the same calls, and the same number of forward and backward passes."""

    def __init__(self, model: PreTrainedModel, ranks: Ranks) -> None:
        if not all(weights.is_floating_point() for weights in model.parameters()):
            raise RunFailure("FSDP cannot divide quantised weights.", "Clone the run with “Across devices” at data.")
        self._ranks = ranks
        mesh = init_device_mesh(model.device.type, (ranks.count,))
        self._layers: list[FSDPModule] = [
            fully_shard(layer, mesh=mesh, reshard_after_forward=True) for layer in _layers_in(model)
        ]
        self._root: FSDPModule = fully_shard(model, mesh=mesh, reshard_after_forward=False)
        self._root.set_reshard_after_backward(False, recurse=False)
        for part in (self._root, *self._layers):
            # A share is already weighted for the whole step, so gradients are added and not averaged.
            part.set_gradient_divide_factor(1.0)
            part.set_force_sum_reduction_for_comms(True)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Layers are gathered one at a time. The output layer is held, as it is read outside the forward pass."""
        self._root.unshard()
        try:
            yield
        finally:
            for part in (self._root, *self._layers):
                part.reshard()

    @contextmanager
    def whole(self) -> Iterator[None]:
        """All the weights on every rank, so that each may sample for as long as it needs without the others."""
        with self.computing():
            for layer in self._layers:
                layer.set_reshard_after_forward(False)
                layer.unshard()
            try:
                yield
            finally:
                for layer in self._layers:
                    layer.set_reshard_after_forward(True)

    @torch.no_grad()
    def gathered(self, state: Any, seen: dict[int, Tensor | None] | None = None) -> Any:
        """Nested dictionaries with their tensors whole, on the leader's CPU. Tied weights stay tied."""
        seen = {} if seen is None else seen
        if isinstance(state, dict):
            return {name: self.gathered(value, seen) for name, value in state.items()}
        if not isinstance(state, DTensor):
            return state.detach() if isinstance(state, Tensor) else state
        if id(state) not in seen:
            whole = state.full_tensor()
            seen[id(state)] = whole.cpu() if self._ranks.leads else None
        return seen[id(state)]


def load_divided(optimiser: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """Each rank takes its part of a whole optimiser state, whatever number of ranks saved it."""
    parameters = [weights for group in optimiser.param_groups for weights in group["params"]]
    for number, state in saved["state"].items():
        like = parameters[number]
        for name, value in state.items():
            if value.ndim:
                state[name] = distribute_tensor(value, like.device_mesh, like.placements, src_data_rank=None).clone()
    optimiser.load_state_dict(saved)


def _layers_in(module: torch.nn.Module) -> Iterator[Any]:
    """The members of the outermost lists of modules, which in a transformer are its layers."""
    for child in module.children():
        if isinstance(child, torch.nn.ModuleList):
            yield from (layer for layer in child if not isinstance(layer, torch.nn.ModuleList))
        else:
            yield from _layers_in(child)
