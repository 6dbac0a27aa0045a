"""Derives TRL's and PEFT's configuration from a run's spec."""

from pathlib import Path
from typing import Any

import torch
from trl import GRPOConfig

from rewards.remote_code import remote_code_allowed
from workers.engine.loading import uses_bfloat16
from workers.engine.tuning import lora_config as lora_config
from workers.engine.vllm_setup import vllm_arguments
from workers.spec import RunSpec


def training_arguments(spec: RunSpec, scratch: Path, updates_per_step: int = 1) -> dict[str, Any]:
    """What the configuration of every trainer takes."""
    return {
        "output_dir": str(scratch),
        "seed": spec.seed,
        "trust_remote_code": remote_code_allowed(),  # For a reference model, and vLLM.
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
        **vllm_arguments(spec, vllm_length, stop_ids),
    )
