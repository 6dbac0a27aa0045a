"""QLoRA (arXiv:2305.14314): holds the linear weights of a model's layers in four bits."""

from importlib.util import find_spec

import torch
from transformers import PreTrainedModel

from workers.engine.layer_stack import layer_stack
from workers.failure import RunFailure

# Four bits, a byte of scale for each 64 weights, and a float for each 256 of those scales.
BYTES_PER_WEIGHT = 1 / 2 + 1 / 64 + 4 / (64 * 256)


def require_bitsandbytes() -> None:
    if find_spec("bitsandbytes") is None:
        raise RunFailure(
            "Quantisation needs the package bitsandbytes, which is not installed on this worker.",
            "Install Gradeloop's `train` extra there, or choose no quantisation.",
        )


def quantisable(model: PreTrainedModel) -> dict[str, int]:
    """The names and sizes of the linear layers to quantise. Raises a RunFailure if there are none."""
    prefix, layers = layer_stack(model)
    delicate = set(model._keep_in_fp32_modules or ())
    found = {
        name: module.weight.numel()
        for name, module in layers.named_modules(prefix=prefix)
        if type(module) is torch.nn.Linear and delicate.isdisjoint(name.split("."))
    }
    if not found:
        reason = f"A model of the type “{model.config.model_type}” has no layers that can be held in four bits."
        raise RunFailure(reason, "Choose no quantisation, or another model.")
    return found


def quantise(model: PreTrainedModel, device: str) -> None:
    """A layer at a time, so that the device never holds the model unquantised.

    transformers can do this only while it reads a model's files, and so not after earlier adapters are merged in.
    The model is not marked `is_loaded_in_4bit`, or TRL would cast its adapter to bfloat16, which loses small updates.
    """
    from workers.engine.four_bit import FourBitLinear

    for name in quantisable(model):
        model.set_submodule(name, FourBitLinear.of(model.get_submodule(name), device))
