"""A checkpoint's weights less its base's, a tensor at a time. LoRA's stay as factors until one is needed whole."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from workers.engine.loading import load_lineage
from workers.engine.stacking import plain_factors
from workers.failure import RunFailure
from workers.lineage import Lineage, lineage


@dataclass(frozen=True)
class Change:
    """To one tensor, with a linear layer's outputs as rows: `up` times `down`, or `up` alone."""

    up: Tensor
    down: Tensor | None = None

    def whole(self, device: torch.device) -> Tensor:
        return self.up.to(device) if self.down is None else self.up.to(device) @ self.down.to(device)


Update = dict[str, Change]


def weights_of(model: PreTrainedModel) -> dict[str, Tensor]:
    """Views of its parameters, laid out as changes are. GPT-2 and its kin store their linear layers transposed."""
    turned = {f"{name}.weight" for name, module in model.named_modules() if isinstance(module, Conv1D)}
    return {name: weights.data.T if name in turned else weights.data for name, weights in model.named_parameters()}


def load_update(checkpoint: str, base: Lineage, base_weights: dict[str, Tensor]) -> Update:
    made_of = lineage(checkpoint)
    update = _factored(made_of, base)
    if update and update.keys() <= base_weights.keys():
        return update
    trained = weights_of(load_lineage(made_of, torch.float32)[0])
    if _shapes(trained) != _shapes(base_weights):
        raise RunFailure(f"The weights in {checkpoint} are not shaped as its base's are.", "Choose another checkpoint.")
    # In place, so that it takes the memory of one model.
    changes = ((name, weights.sub_(base_weights[name].cpu())) for name, weights in trained.items())
    return {name: Change(change) for name, change in changes if change.any()}


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}


def _factored(made_of: Lineage, base: Lineage) -> Update | None:
    """None unless all that it adds to the base is plain LoRA."""
    shared = len(base.adapters)
    if Path(made_of.base) != Path(base.base) or made_of.adapters[:shared] != base.adapters:
        return None
    update: Update = {}
    for adapter in made_of.adapters[shared:]:
        if not (factors := plain_factors(adapter)):
            return None
        for layer, (down_RI, up_OR) in factors.items():
            earlier = update.get(name := f"{layer}.weight")
            if earlier is None or earlier.down is None:
                update[name] = Change(up_OR, down_RI)
            else:
                update[name] = Change(torch.cat([earlier.up, up_OR], 1), torch.cat([earlier.down, down_RI]))
    return update
