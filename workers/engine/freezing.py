"""Freezes all of a model but the layers that a run trains."""

from collections.abc import Collection

from transformers import PreTrainedModel

from workers.engine.layer_stack import layer_stack
from workers.layers import chosen_layers
from workers.spec import RunSpec


def freeze_other_layers(model: PreTrainedModel, spec: RunSpec, spared: Collection[str] = ()) -> None:
    """`spared` names other weights that go on training. With LoRA the chosen layers train only through its adapter."""
    if not spec.used("layers"):
        return
    _, layers = layer_stack(model)
    for name, weights in model.named_parameters():
        weights.requires_grad_(name in spared)
    for index in chosen_layers(spec.layers, len(layers)):
        layers[index].requires_grad_(spec.tuning == "full")
    # PEFT and gradient checkpointing call this, and the backward pass would then go all the way down to the
    # embeddings. Only reentrant checkpointing needs it, which no trainer uses.
    model.enable_input_require_grads = lambda: None
