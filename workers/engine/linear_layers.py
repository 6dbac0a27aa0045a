"""Faster forward passes for a model's linear layers, with the same numbers and the same parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from workers.engine import products

# A sampling copy pays for itself over about this many tokens of this many rows, and is never larger than this.
_COPY_TOKENS, _COPY_ROWS, LARGEST_COPY = 8, 4, 2.5 * 2**30
_ADAPTER = "default"


def speed_up(model: nn.Module) -> None:
    for layer in _linear_layers(model):
        layer.forward = MethodType(_plain if type(layer) is nn.Linear else _adapted, layer)


@contextmanager
def sampling_copy(model: nn.Module, rows: int, new_tokens: int) -> Iterator[None]:
    """Meanwhile each layer is one product with packed weights, any adapter merged in. The model's own are untouched.

    Only in float32: in bfloat16, merging would round a small update away.
    """
    pays = rows >= _COPY_ROWS and new_tokens >= _COPY_TOKENS
    layers = [layer for layer in _linear_layers(model) if products.suits(layer.weight)] if pays else []
    if sum(layer.weight.nbytes for layer in layers) > LARGEST_COPY:
        layers = []
    usual = [vars(layer).get("forward") for layer in layers]
    try:
        for layer in layers:
            layer.forward = partial(
                products.product, weight_OI=products.packed(_merged(layer), rows), bias_O=layer.bias
            )
        yield
    finally:
        for layer, forward in zip(layers, usual, strict=True):
            vars(layer).pop("forward", None)
            if forward:
                layer.forward = forward


def _linear_layers(module: nn.Module) -> Iterator[Any]:
    """Plain ones, and those under a plain LoRA adapter. Any other kind, such as a quantised one, is left alone."""
    if type(module) is nn.Linear or _has_plain_adapter(module):
        yield module
    elif not hasattr(module, "base_layer"):
        for child in module.children():
            yield from _linear_layers(child)


def _has_plain_adapter(layer: Any) -> bool:
    return (
        type(getattr(layer, "base_layer", None)) is nn.Linear
        and list(getattr(layer, "lora_A", ())) == [_ADAPTER] == list(layer.active_adapters)
        and not (layer.lora_variant or layer.lora_bias[_ADAPTER])
        and getattr(layer.lora_dropout[_ADAPTER], "p", 0) == 0
    )


def _adapter_of(layer: Any) -> tuple[Tensor, Tensor, float] | None:
    if type(layer) is nn.Linear or layer.disable_adapters or layer.merged:
        return None
    return layer.lora_A[_ADAPTER].weight, layer.lora_B[_ADAPTER].weight, layer.scaling[_ADAPTER]


def _merged(layer: Any) -> Tensor:
    if adapter := _adapter_of(layer):
        down_RI, up_OR, scale = adapter
        return torch.addmm(layer.weight, up_OR, down_RI, alpha=scale)
    return layer.weight


def _plain(layer: nn.Linear, inputs: Tensor) -> Tensor:
    outputs_NO = products.linear(inputs.reshape(-1, inputs.shape[-1]), layer.weight, layer.bias)
    return outputs_NO.view(*inputs.shape[:-1], len(layer.weight))


def _adapted(layer: Any, inputs: Tensor) -> Tensor:
    """PEFT makes, scales and adds an update of the output's size. This adds it in place, within one product."""
    if not (adapter := _adapter_of(layer)):
        return type(layer).forward(layer, inputs) if layer.merged else _plain(layer.base_layer, inputs)
    down_RI, up_OR, scale = adapter
    inputs_NI = inputs.reshape(-1, inputs.shape[-1])
    outputs_NO = products.linear(inputs_NI, layer.base_layer.weight, layer.base_layer.bias)
    narrow_NR = nn.functional.linear(inputs_NI, down_RI.to(inputs_NI.dtype))
    outputs_NO.addmm_(narrow_NR, up_OR.t().to(outputs_NO.dtype), alpha=scale)
    return outputs_NO.view(*inputs.shape[:-1], len(up_OR))
