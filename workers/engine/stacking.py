"""Makes one folder of a chain of adapters, so that the model which it stands for needs none of the others."""

import json
import math
from collections import defaultdict
from pathlib import Path

import torch
from peft import LoraConfig
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from peft.utils.other import get_pattern_key
from safetensors.torch import load_file, save_file
from torch import Tensor

from workers.engine.loading import load_lineage, load_tokenizer
from workers.lineage import ADAPTER_CONFIG, Lineage

_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"
# Whatever these are set to, an adapter adds a multiple of B·A to each layer that it has weights for.
_PLAIN_SETTINGS = frozenset(
    {"r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern", "lora_dropout", "fan_in_fan_out"}
    | {"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "init_lora_weights"}
    | {"task_type", "auto_mapping", "base_model_name_or_path", "revision", "inference_mode", "peft_version"}
)
# Other starts, such as PiSSA's, also change the base model's weights.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")

# For each layer, A and B with the adapter's scaling folded into B.
Factors = dict[str, tuple[Tensor, Tensor]]


def write_standalone(chain: Lineage, target: Path) -> None:
    """One LoRA on the chain's base where its adapters can be stacked, and otherwise whole weights."""
    if not write_as_one_adapter(chain, target):
        load_lineage(chain, torch.float32)[0].save_pretrained(target)
    load_tokenizer(chain).save_pretrained(target)


def write_as_one_adapter(chain: Lineage, target: Path) -> bool:
    """False, with nothing written, where its adapters cannot be stacked."""
    parts = [factors for adapter in chain.adapters if (factors := plain_factors(adapter))]
    if len(parts) == len(chain.adapters):
        _write_stacked(chain, parts, target)
    return len(parts) == len(chain.adapters)


def plain_factors(adapter: Path) -> Factors | None:
    """None for an adapter that is more than plain LoRA."""
    config, defaults = json.loads((adapter / ADAPTER_CONFIG).read_bytes()), LoraConfig().to_dict()
    unusual = (value and value != defaults.get(name) for name, value in config.items() if name not in _PLAIN_SETTINGS)
    if any(unusual) or config.get("init_lora_weights", True) not in _PLAIN_STARTS:
        return None
    config = defaults | config
    weights = load_file(adapter / SAFETENSORS_WEIGHTS_NAME)
    if not all(name.endswith((_DOWN, _UP)) and tensor.ndim == 2 for name, tensor in weights.items()):
        return None

    alphas, factors = config["alpha_pattern"] or {}, {}
    for layer in (name.removeprefix(_PREFIX).removesuffix(_DOWN) for name in weights if name.endswith(_DOWN)):
        down_RI, up_OR = weights[_PREFIX + layer + _DOWN].float(), weights[_PREFIX + layer + _UP].float()
        alpha, rank = alphas.get(get_pattern_key(alphas, layer), config["lora_alpha"]), len(down_RI)
        factors[layer] = down_RI, up_OR * alpha / (math.sqrt(rank) if config["use_rslora"] else rank)
    return factors


def _write_stacked(chain: Lineage, parts: list[Factors], target: Path) -> None:
    """B₁A₁ + B₂A₂ is [B₁ B₂] times A₁ above A₂. A layer that some adapters leave alone is padded with zeros."""
    layers: defaultdict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)
    for factors in parts:
        for layer, pair in factors.items():
            layers[layer].append(pair)
    rank = max(sum(len(down_RI) for down_RI, _ in pairs) for pairs in layers.values())
    weights = {}
    for layer, pairs in layers.items():
        down_RI, up_OR = torch.cat([down for down, _ in pairs]), torch.cat([up for _, up in pairs], dim=1)
        weights[_PREFIX + layer + _DOWN] = torch.nn.functional.pad(down_RI, (0, 0, 0, rank - len(down_RI)))
        weights[_PREFIX + layer + _UP] = torch.nn.functional.pad(up_OR, (0, rank - len(down_RI)))

    LoraConfig(
        r=rank,
        lora_alpha=rank,
        target_modules=sorted(layers),
        fan_in_fan_out=LoraConfig.from_pretrained(str(chain.adapters[-1])).fan_in_fan_out,
        task_type="CAUSAL_LM",
        base_model_name_or_path=chain.base,
        revision=chain.revision,
        inference_mode=True,
    ).save_pretrained(str(target))
    save_file(weights, target / SAFETENSORS_WEIGHTS_NAME, metadata={"format": "pt"})
