"""An estimate of a run's peak memory, from the model's shape alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from workers.engine.layer_stack import layer_stack
from workers.engine.linear_layers import LARGEST_COPY
from workers.engine.quantising import BYTES_PER_WEIGHT, quantisable
from workers.failure import RunFailure
from workers.inference.requests import Finding, Hardware
from workers.layers import chosen_layers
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
    by_layer: tuple[tuple[int, int], ...] = ()  # Each layer's parameters and linear edges.
    quantisable: int = 0  # The parameters that QLoRA holds in four bits.

    @classmethod
    def of(cls, model: PreTrainedModel) -> "Shape":
        config = model.config.get_text_config()
        by_layer: tuple[tuple[int, int], ...] = ()
        four_bit = 0
        with suppress(RunFailure):  # It matters only to a run that asks for these, which is told so.
            by_layer = tuple((_parameters(layer), _linear_edges(layer)) for layer in layer_stack(model)[1])
            four_bit = sum(quantisable(model).values())
        heads = getattr(config, "num_attention_heads", 1)
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        return cls(
            parameters=model.num_parameters(),
            linear_edges=_linear_edges(model, without=model.get_output_embeddings()),
            layers=config.num_hidden_layers,
            hidden=config.hidden_size,
            feed_forward=getattr(config, "intermediate_size", None) or 4 * config.hidden_size,
            cache_width=2 * (getattr(config, "num_key_value_heads", None) or heads) * head_size,
            vocabulary=config.vocab_size,
            by_layer=by_layer,
            quantisable=four_bit,
        )


def _parameters(module: torch.nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters())


def _linear_edges(module: torch.nn.Module, without: torch.nn.Module | None = None) -> int:
    linear = (layer for layer in module.modules() if isinstance(layer, torch.nn.Linear | Conv1D))
    return sum(sum(layer.weight.shape) for layer in linear if layer is not without)


def _trained_part(spec: RunSpec, shape: Shape) -> tuple[int, int]:
    """How many parameters are trained, and how many layers the backward pass goes through."""
    parameters, edges, lowest = shape.parameters, shape.linear_edges, 0
    if spec.used("layers"):
        chosen = chosen_layers(spec.layers, len(shape.by_layer))
        parameters, edges = map(sum, zip(*(shape.by_layer[index] for index in chosen), strict=True))
        lowest = chosen[0]
    return edges * spec.lora_rank if spec.tuning == "lora" else parameters, shape.layers - lowest


def estimate_bytes(
    spec: RunSpec, shape: Shape, prompt_tokens: int, hardware: Hardware, teachers: Sequence[Shape] = ()
) -> dict[str, float]:
    half = spec.precision == "bfloat16" or (spec.precision == "auto" and hardware.is_gpu)
    width = 2 if half else _FLOAT32
    trained, depth = _trained_part(spec, shape)
    if spec.tuning == "lora":
        four_bit = shape.quantisable if spec.used("quantisation") != "none" else 0
        frozen = (shape.parameters - four_bit) * width + four_bit * BYTES_PER_WEIGHT
    else:  # The layers that are not trained, and a whole copy if there is KL to measure against it.
        frozen = _FLOAT32 * (shape.parameters - trained + shape.parameters * bool(spec.kl_weight))

    samples = spec.objective.samples if isinstance(spec.objective, Distillation) else spec.samples_per_prompt
    rollouts, row = spec.prompts_per_step * samples, prompt_tokens + spec.max_new_tokens
    prompts = spec.prompts_per_step if spec.share_prompts else rollouts
    step_tokens = prompts * prompt_tokens + rollouts * spec.max_new_tokens
    tokens = max(row, min(spec.micro_batch_tokens, step_tokens))
    layer = (_HIDDEN_COPIES * shape.hidden + _FEED_FORWARD_COPIES * shape.feed_forward) * width
    stack = layer + depth * shape.hidden * width if spec.gradient_checkpointing else depth * layer
    logits = rollouts * spec.max_new_tokens / step_tokens * shape.vocabulary * _FLOAT32 * _LOGIT_COPIES
    update = tokens * (stack + logits)
    cache = min(rollouts, spec.sampling_batch) * row * shape.layers * shape.cache_width * width

    # Trained weights come with their gradients and Adam's two moments. FSDP divides those, and gathers the weights.
    copies = 1 + 3 / (spec.used("devices") if spec.used("parallelism") == "fsdp" else 1)
    held = frozen + copies * _FLOAT32 * trained * (1 + spec.objective.has_second_role)
    parts = {"weights and optimiser": held, "activations": update, "libraries": _LIBRARIES}
    if teachers:
        parts["teachers"] = width * sum(teacher.parameters for teacher in teachers)
    if not (hardware.is_gpu or half) and (copy := _FLOAT32 * shape.parameters) <= LARGEST_COPY:
        cache += copy  # Sampling's own copy of the weights.
    if not hardware.is_gpu or spec.sampler == "transformers":
        return parts | {"activations": max(update, cache)}
    if spec.vllm_sleep or spec.used("sampler_devices"):
        return parts
    return parts | {"vLLM": spec.vllm_memory_share * hardware.memory_bytes}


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
    elif spec.tuning == "full":
        advice = "Choose LoRA or a smaller model."
    elif shape.quantisable and spec.quantisation == "none":
        advice = "Choose a smaller model, or set “Quantisation” to nf4."
    else:
        advice = "Choose a smaller model."
    return Finding(subject="Memory", level="warning", text=f"{text} It may not fit. {advice}")
