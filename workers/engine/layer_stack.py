"""Finds a model's transformer layers, whatever its family calls them."""

import torch
from transformers import PreTrainedModel

from workers.failure import RunFailure


def layer_stack(model: PreTrainedModel) -> tuple[str, torch.nn.ModuleList]:
    """The list of layers, and its name within the model."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    lists = [
        (name, module)
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.ModuleList) and len(module) == count
    ]
    if not lists:
        reason = f"A model of the type “{model.config.model_type}” has no list of separate layers."
        raise RunFailure(reason, "Leave “Layers to train” empty and quantisation off, or choose another model.")
    # A layer's experts, or an image encoder, may be as many.
    return max(lists, key=lambda found: sum(weights.numel() for weights in found[1].parameters()))
