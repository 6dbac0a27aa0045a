"""Our reading of SPARC's product of attention Jacobians on the residual stream.

A layer's factor is the Jacobian of h + attention(norm(h)) at the last token, with earlier tokens held fixed. With every
MLP's output cut from the graph, the chain rule makes one backward pass a product of a vector with all of them.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.diagnostics.spectrum import Vector, spectral_radius


def attention_layers(model: PreTrainedModel) -> Sequence[Any]:
    """Empty for a model whose layers are not each an attention block and an MLP."""
    stacks = (module for module in model.get_decoder().modules() if isinstance(module, torch.nn.ModuleList))
    layers = list(next(stacks, ()))
    usual = (hasattr(layer, "mlp") and (hasattr(layer, "self_attn") or hasattr(layer, "attn")) for layer in layers)
    return layers if all(usual) else []


@torch.enable_grad()
def attention_radius(model: PreTrainedModel, token_ids: Sequence[int], between: Callable[[], None]) -> float | None:
    layers = attention_layers(model)
    ends: list[Tensor] = []

    def enter(_layer: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        ends.append(inputs[0].detach().requires_grad_())
        return (ends[0], *inputs[1:])

    with ExitStack() as hooks:
        hooks.enter_context(layers[0].register_forward_pre_hook(enter))
        hooks.enter_context(layers[-1].register_forward_hook(lambda _layer, _inputs, out: ends.append(_states(out))))
        for layer in layers:
            hooks.enter_context(layer.mlp.register_forward_hook(_cut))
        model.base_model(input_ids=torch.tensor([token_ids], device=model.device), use_cache=False)
    entering_1TH, leaving_H = ends[0], ends[1][0, -1]

    def multiply(vector: Vector) -> Vector:
        """By the product's transpose, which has the same eigenvalues."""
        between()
        weights_H = torch.tensor(vector).flatten().to(leaving_H)
        (gradient_1TH,) = torch.autograd.grad(leaving_H, entering_1TH, weights_H, retain_graph=True)
        product: Vector = gradient_1TH[0, -1].double().cpu().numpy()
        return product

    return spectral_radius(multiply, len(leaving_H))


def _states(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    return output[0] if isinstance(output, tuple) else output


def _cut(_mlp: Any, _inputs: Any, output: Tensor | tuple[Tensor, ...]) -> Any:
    return (output[0].detach(), *output[1:]) if isinstance(output, tuple) else output.detach()
