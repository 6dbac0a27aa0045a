"""Float32 matrix products on an x86 CPU, through oneDNN.

torch gives these to MKL, which leaves AMD's wider instructions unused and is slow on the few rows of a decoding step.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

# Below this many weights, setting a product up costs more than it saves.
LEAST_WEIGHTS = 2**16


def suits(weight: Tensor) -> bool:
    is_plain = type(weight) in (Tensor, torch.nn.Parameter) and weight.dtype == torch.float32 and weight.is_cpu
    return is_plain and weight.numel() >= LEAST_WEIGHTS and _has_onednn() and not torch.is_autocast_enabled("cpu")


def linear(inputs_NI: Tensor, weight_OI: Tensor, bias_O: Tensor | None = None) -> Tensor:
    """As torch's function of that name."""
    if not (suits(weight_OI) and len(inputs_NI)):
        return torch.nn.functional.linear(inputs_NI, weight_OI, bias_O)
    return _Linear.apply(inputs_NI, weight_OI, bias_O)


def packed(weight_OI: Tensor, rows: int) -> Tensor:
    """A copy laid out for `product`, which then need not rearrange it on every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight_OI, rows)


def product(inputs: Tensor, weight_OI: Tensor, bias_O: Tensor | None = None) -> Tensor:
    """With no gradient."""
    if not inputs.numel():  # As for an expert that no token was routed to.
        return inputs.new_empty(*inputs.shape[:-1], weight_OI.shape[0])
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight_OI, bias_O, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs_NI: Tensor, weight_OI: Tensor, bias_O: Tensor | None) -> Tensor:
        context.save_for_backward(inputs_NI if weight_OI.requires_grad else None, weight_OI)
        return product(inputs_NI, weight_OI, bias_O)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient_NO,), (inputs_NI, weight_OI) = gradients, context.saved_tensors
        of_inputs, of_weight, of_bias = context.needs_input_grad
        return (
            product(gradient_NO, weight_OI.t()) if of_inputs else None,
            product(gradient_NO.t(), inputs_NI.contiguous().t()) if of_weight else None,
            gradient_NO.sum(0) if of_bias else None,
        )


@cache
def _has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
