"""How TRL is told to run vLLM, and the sampler that a trainer then has.

Every rank calls `vllm_arguments`, builds its trainer, and calls `vllm_sampler`. Every rank then calls the sampler's
`sync` before each round of sampling. If it `is_shared`, rank 0 alone calls `sample`; otherwise each may, for its share.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
from transformers import TrainerCallback

from workers.engine.vllm_sampler import VllmSampler
from workers.engine.vllm_server import Server, free_port, start_server
from workers.engine.vllm_server_sampler import ServerSampler
from workers.spec import RunSpec

# By address, which is all that TRL's configuration can carry from one function to the other.
_servers: dict[str, Server] = {}


def vllm_arguments(spec: RunSpec, vllm_length: int | None, stop_ids: frozenset[int]) -> dict[str, Any]:
    """Where the run has a server, rank 0 starts it here: TRL connects as the trainer is built. So call it once."""
    vllm = vllm_length is not None
    arguments = {
        "generation_kwargs": {"stop_token_ids": sorted(stop_ids)} if vllm else None,
        "use_vllm": vllm,
        "vllm_importance_sampling_correction": False,  # The pipeline applies it, where the loss does not.
    }
    if vllm_length is not None and spec.used("sampler_devices"):
        return arguments | _server_arguments(spec, vllm_length)
    return arguments | {
        "vllm_mode": "colocate",
        "vllm_max_model_length": vllm_length,
        "vllm_gpu_memory_utilization": spec.vllm_memory_share,
        "vllm_enable_sleep_mode": spec.vllm_sleep and torch.cuda.is_available(),
    }


def vllm_sampler(trainer: Any) -> VllmSampler:
    def weights_version() -> int:
        return int(trainer.weights_version)

    if trainer.args.vllm_mode == "server":
        server = _servers.pop(trainer.args.vllm_server_base_url, None)
        return ServerSampler(trainer.vllm_generation, weights_version, server)
    sampler = VllmSampler(trainer.vllm_generation, weights_version)
    # vLLM stays awake over a step's turns and refills, and sleeps as soon as the trainer computes anything.
    trainer.language_model.get_input_embeddings().register_forward_pre_hook(lambda *_: sampler.sleep())
    trainer.add_callback(_BeforeTheOptimiser(sampler.sleep))
    return sampler


def _server_arguments(spec: RunSpec, length: int) -> dict[str, Any]:
    if int(os.environ.get("RANK", "0")):
        return {"vllm_mode": "server"}
    server = start_server(spec, length)
    _servers[server.url] = server
    return {
        "vllm_mode": "server",
        "vllm_server_base_url": server.url,
        "vllm_server_timeout": 0,
        "vllm_group_port": free_port(),
    }


class _BeforeTheOptimiser(TrainerCallback):
    """A step whose groups all tie has no forward pass."""

    def __init__(self, act: Callable[[], None]) -> None:
        self._act = act

    def on_pre_optimizer_step(self, *_arguments: Any, **_keywords: Any) -> None:
        self._act()
