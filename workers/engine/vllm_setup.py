"""How TRL is told to run vLLM, and the sampler that a trainer then has."""

from typing import Any

import torch

from workers.engine.policy import Sampler
from workers.engine.vllm_sampler import VllmSampler
from workers.spec import RunSpec


def vllm_arguments(spec: RunSpec, vllm_length: int | None, stop_ids: frozenset[int]) -> dict[str, Any]:
    vllm = vllm_length is not None
    return {
        "generation_kwargs": {"stop_token_ids": sorted(stop_ids)} if vllm else None,
        "use_vllm": vllm,
        "vllm_mode": "colocate",
        "vllm_max_model_length": vllm_length,
        "vllm_gpu_memory_utilization": spec.vllm_memory_share,
        "vllm_enable_sleep_mode": spec.vllm_sleep and torch.cuda.is_available(),
        "vllm_importance_sampling_correction": False,  # The pipeline applies it, where the loss does not.
    }


def vllm_sampler(trainer: Any) -> Sampler:
    return VllmSampler(trainer.vllm_generation, weights_version=lambda: trainer.state.global_step)
