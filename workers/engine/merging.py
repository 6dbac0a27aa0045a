"""Merges an adapter into a model's weights without rounding its update away."""

import warnings
from pathlib import Path

import torch
from peft import PeftModel
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import Tensor
from transformers import PreTrainedModel

_DROPPED = 1 << 16  # The low bits of a float32, which bfloat16 lacks.


def merge_adapter(model: PreTrainedModel, adapter: Path, seed: int) -> PreTrainedModel:
    adapted = PeftModel.from_pretrained(model, str(adapter), torch_device="cpu")
    if model.dtype == torch.bfloat16:
        generator = torch.Generator().manual_seed(seed)
        # A layer at a time, so that the model is never held in float32.
        for layer in (module for module in adapted.modules() if isinstance(module, BaseTunerLayer)):
            narrow = [weights for weights in layer.parameters() if weights.dtype == torch.bfloat16]
            for weights in narrow:
                weights.data = weights.data.float()
            layer.merge()
            for weights in narrow:
                weights.data = _rounded_by_chance(weights.data, generator)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All adapters are already merged")
        return adapted.merge_and_unload().requires_grad_()  # `unload` would drop the modules that it saved whole.


def _rounded_by_chance(weights: Tensor, generator: torch.Generator) -> Tensor:
    """Right on average. Most of an update is less than half a step of bfloat16, so the nearest value is the old one."""
    bits = weights.view(torch.int32) + torch.randint(_DROPPED, weights.shape, generator=generator, dtype=torch.int32)
    return (bits & -_DROPPED).view(torch.float32).to(torch.bfloat16)
