"""An estimate of a run's peak memory, from the model's shape alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from workers.inference.requests import Finding, Hardware
from workers.methods.objectives.distillation import Distillation
from workers.spec import RunSpec

_GB = 2**30
_LIBRARIES = 0.7 * _GB
_FLOAT32 = 4
# Kept for the backward pass, for each token and layer, in units of the hidden size and of the feed-forward size.
# These are fitted to the peak of the sample run, on a CPU.
_HIDDEN_COPIES, _FEED_FORWARD_COPIES = 16, 6
# Logits, their log-softmax, the entropy's product and a gradient.
_LOGIT_COPIES = 4


@dataclass(frozen=True)
class Shape:
    parameters: int
    linear_edges: int  # Inputs plus outputs over the layers that LoRA adapts: its parameters for each unit of rank.
    layers: int
    hidden: int
    feed_forward: int
    cache_width: int
    vocabulary: int

    @classmethod
    def of(cls, model: PreTrainedModel) -> "Shape":
        config = model.config.get_text_config()
        linear = (module for module in model.modules() if isinstance(module, torch.nn.Linear | Conv1D))
        heads = getattr(config, "num_attention_heads", 1)
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        return cls(
            parameters=model.num_parameters(),
            linear_edges=sum(sum(layer.weight.shape) for layer in linear if layer is not model.get_output_embeddings()),
            layers=config.num_hidden_layers,
            hidden=config.hidden_size,
            feed_forward=getattr(config, "intermediate_size", None) or 4 * config.hidden_size,
            cache_width=2 * (getattr(config, "num_key_value_heads", None) or heads) * head_size,
            vocabulary=config.vocab_size,
        )


def estimate_bytes(
    spec: RunSpec, shape: Shape, prompt_tokens: int, hardware: Hardware, teachers: Sequence[Shape] = ()
) -> dict[str, float]:
    half = spec.precision == "bfloat16" or (spec.precision == "auto" and hardware.is_gpu)
    width = 2 if half else _FLOAT32
    is_lora = spec.tuning == "lora"
    trained = shape.linear_edges * spec.lora_rank if is_lora else shape.parameters
    # LoRA keeps the frozen weights; full fine-tuning needs a frozen copy only to measure KL against.
    frozen = shape.parameters * (width if is_lora else _FLOAT32 * bool(spec.kl_weight))

    samples = spec.objective.samples if isinstance(spec.objective, Distillation) else spec.samples_per_prompt
    rollouts, row = spec.prompts_per_step * samples, prompt_tokens + spec.max_new_tokens
    prompts = spec.prompts_per_step if spec.share_prompts else rollouts
    step_tokens = prompts * prompt_tokens + rollouts * spec.max_new_tokens
    tokens = max(row, min(spec.micro_batch_tokens, step_tokens))
    layer = (_HIDDEN_COPIES * shape.hidden + _FEED_FORWARD_COPIES * shape.feed_forward) * width
    stack = layer + shape.layers * shape.hidden * width if spec.gradient_checkpointing else shape.layers * layer
    logits = rollouts * spec.max_new_tokens / step_tokens * shape.vocabulary * _FLOAT32 * _LOGIT_COPIES
    update = tokens * (stack + logits)
    cache = min(rollouts, spec.sampling_batch) * row * shape.layers * shape.cache_width * width

    # Trained weights come with their gradients and Adam's two moments.
    parts = {"weights and optimiser": frozen + 4 * _FLOAT32 * trained, "activations": update, "libraries": _LIBRARIES}
    if teachers:
        parts["teachers"] = width * sum(teacher.parameters for teacher in teachers)
    if not hardware.is_gpu or spec.sampler == "transformers":
        return parts | {"activations": max(update, cache)}
    return parts if spec.vllm_sleep else parts | {"vLLM": spec.vllm_memory_share * hardware.memory_bytes}


def memory_finding(
    spec: RunSpec, shape: Shape, prompt_tokens: int, hardware: Hardware, teachers: Sequence[Shape] = ()
) -> Finding:
    parts = estimate_bytes(spec, shape, prompt_tokens, hardware, teachers)
    needed, device = sum(parts.values()), "GPU" if hardware.is_gpu else "worker"
    listed = ", ".join(f"{name} {size / _GB:.1f}" for name, size in parts.items())
    capacity = f" of the {device}'s {hardware.memory_bytes / _GB:.0f} GB" if hardware.memory_bytes else ""
    text = f"About {needed / _GB:.1f} GB{capacity} ({listed}), without any local judge."
    if needed <= 0.85 * hardware.memory_bytes or not capacity:
        return Finding(subject="Memory", level="good", text=text)
    if parts.get("teachers", 0) > needed / 2:
        advice = "Choose fewer or smaller teachers."
    elif parts["activations"] > parts["weights and optimiser"]:
        advice = "Lower “Tokens per micro-batch” or “Rollouts per sampling batch”, or turn on gradient checkpointing."
    else:
        advice = "Choose a smaller model." if spec.tuning == "lora" else "Choose LoRA or a smaller model."
    return Finding(subject="Memory", level="warning", text=f"{text} It may not fit. {advice}")
