"""Which weights a run's adapter is added to."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from workers.engine.layer_stack import layer_stack
from workers.engine.loading import bare_outline
from workers.layers import chosen_layers
from workers.spec import RunSpec


def lora_config(spec: RunSpec, task: str = "CAUSAL_LM") -> LoraConfig | None:
    if spec.tuning != "lora":
        return None
    config = _on_chosen_layers(spec, task) if spec.layers else _on_all_layers(spec, task)
    if spec.quantisation != "none":
        from workers.engine.four_bit import FourBitLinear, FourBitLora  # Only QLoRA needs bitsandbytes.

        config._register_custom_module({FourBitLinear: FourBitLora})
    return config


def _on_all_layers(spec: RunSpec, task: str) -> LoraConfig:
    return LoraConfig(r=spec.lora_rank, lora_alpha=spec.lora_alpha, target_modules="all-linear", task_type=task)


def _on_chosen_layers(spec: RunSpec, task: str) -> LoraConfig:
    """What “all-linear” finds there, by name. PEFT's own ways to choose layers would still adapt every fused expert."""
    kind = AutoModelForCausalLM if task == "CAUSAL_LM" else AutoModelForSequenceClassification
    outline = bare_outline(spec.model, kind)
    stack, layers = layer_stack(outline)
    prefixes = tuple(f"{stack}.{index}." for index in chosen_layers(spec.layers, len(layers)))
    with torch.device("meta"):
        adapted = get_peft_model(outline, _on_all_layers(spec, task)).base_model
    return LoraConfig(
        r=spec.lora_rank,
        lora_alpha=spec.lora_alpha,
        target_modules=[name for name in adapted.targeted_module_names if name.startswith(prefixes)],
        target_parameters=[name for name in adapted.targeted_parameter_names if name.startswith(prefixes)] or None,
        rank_pattern=adapted.peft_config["default"].rank_pattern,
        alpha_pattern=adapted.peft_config["default"].alpha_pattern,
        task_type=task,
    )
