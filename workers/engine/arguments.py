"""Derives TRL's and PEFT's configuration from a run's spec."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from trl import GRPOConfig

from workers.engine.loading import uses_bfloat16
from workers.spec import RunSpec


def lora_config(spec: RunSpec, task: str = "CAUSAL_LM") -> LoraConfig | None:
    if spec.tuning != "lora":
        return None
    return LoraConfig(r=spec.lora_rank, lora_alpha=spec.lora_alpha, target_modules="all-linear", task_type=task)


def training_arguments(spec: RunSpec, scratch: Path, updates_per_step: int = 1) -> dict[str, Any]:
    """What the configuration of every trainer takes."""
    return {
        "output_dir": str(scratch),
        "seed": spec.seed,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": uses_bfloat16(spec),
        "gradient_checkpointing": spec.gradient_checkpointing,
        # The trainer sees one batch per update and splits it by tokens itself, so no sizes have to divide.
        "max_steps": spec.steps * updates_per_step,
        "gradient_accumulation_steps": 1,
        "ignore_data_skip": True,
        "learning_rate": spec.learning_rate,
        "lr_scheduler_type": "constant_with_warmup" if spec.schedule == "constant" else spec.schedule,
        "warmup_steps": spec.warmup_steps * updates_per_step,
        "max_grad_norm": spec.max_grad_norm,
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def trl_arguments(
    spec: RunSpec, scratch: Path, vllm_length: int | None, stop_ids: frozenset[int], revision: str | None
) -> GRPOConfig:
    vllm = vllm_length is not None
    loads_a_reference = spec.tuning == "full" and spec.kl_weight
    return GRPOConfig(
        **training_arguments(spec, scratch, spec.updates_per_step),
        disable_dropout=True,
        # TRL reads the batch size only for how many sequences vLLM runs at once.
        per_device_train_batch_size=spec.sampling_batch + spec.sampling_batch % 2,
        num_generations=2,
        model_init_kwargs={"revision": revision} if loads_a_reference and revision else None,
        beta=spec.kl_weight,
        temperature=spec.temperature,
        max_completion_length=spec.max_new_tokens,
        generation_kwargs={"stop_token_ids": sorted(stop_ids)} if vllm else None,
        use_vllm=vllm,
        vllm_mode="colocate",
        vllm_max_model_length=vllm_length,
        vllm_gpu_memory_utilization=spec.vllm_memory_share,
        vllm_enable_sleep_mode=spec.vllm_sleep and torch.cuda.is_available(),
        vllm_importance_sampling_correction=False,  # The pipeline applies it, where the loss does not.
    )
