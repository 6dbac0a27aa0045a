"""bitsandbytes' four-bit layer, and PEFT's LoRA for it, as a run needs them."""

from typing import Any

import torch
from bitsandbytes.functional import dequantize_4bit
from bitsandbytes.nn import Linear4bit, Params4bit
from peft.tuners.lora.bnb import Linear4bit as LoraLinear4bit


class FourBitLinear(Linear4bit):
    @classmethod
    def of(cls, linear: torch.nn.Linear, device: str) -> "FourBitLinear":
        weights = linear.weight.data
        layer = cls(linear.in_features, linear.out_features, False, weights.dtype, quant_type="nf4", device="meta")
        layer.weight = Params4bit(weights, compress_statistics=True, quant_type="nf4").to(device)
        layer.bias = linear.bias
        # On such a CPU, sampling would repack the weights for good, for a kernel that passes no gradient back.
        layer.support_avx512bf16_for_cpu = False
        return layer.train(linear.training)

    def unquantised(self) -> torch.nn.Linear:
        """With the same rounded weights."""
        linear = torch.nn.Linear(self.in_features, self.out_features, bias=False, device="meta")
        linear.weight = torch.nn.Parameter(dequantize_4bit(self.weight.data, self.weight.quant_state), False)
        linear.bias = self.bias
        return linear


class FourBitLora(LoraLinear4bit):
    base_layer: torch.nn.Linear

    def merge(self, *_arguments: Any, **_keywords: Any) -> None:
        """For good, into unquantised weights. PEFT would round the sum to four bits, and lose most of the update."""
        if isinstance(self.base_layer, FourBitLinear):
            self.base_layer = self.base_layer.unquantised()
            for adapter in self.active_adapters:
                self.base_layer.weight.data += self.get_delta_weight(adapter).detach()
                self.merged_adapters.append(adapter)


def unquantise(model: torch.nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, FourBitLinear):
            model.set_submodule(name, module.unquantised())
