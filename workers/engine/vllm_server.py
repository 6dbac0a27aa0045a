"""Starts vLLM's own server for a run, on loopback and on the GPUs that were set aside for it."""

import os
import socket
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

import httpx
import torch
from transformers import PreTrainedModel
from trl.scripts.vllm_serve import ScriptArguments, build_command

from rewards.remote_code import remote_code_allowed
from workers.engine.loading import load_outline
from workers.engine.server_process import ServerProcess
from workers.launching import SERVER_GPUS
from workers.spec import RunSpec

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_START = 20 * 60
_WEIGHTS_SHARE = 0.5  # Of a GPU's memory. The rest is for the cache.
_BYTES_A_WEIGHT = 2
# vLLM's workers would take torchrun's variables as their own, and look for each other in the trainer's group.
_OF_TORCHRUN = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_", "GROUP_", "ROLE_", "TORCHELASTIC_")


@dataclass(frozen=True)
class Server:
    process: ServerProcess
    url: str
    capacity: int  # How many sequences it runs at once.


def start_server(spec: RunSpec, length: int) -> Server:
    """Returns once it answers. It loads the base model by name, and the first sync replaces those weights."""
    outline, _ = load_outline(spec.model)
    devices = spec.used("sampler_devices")
    memory = torch.cuda.get_device_properties().total_memory if torch.cuda.is_available() else None
    shards = shards_for(outline, devices, memory)
    port, name = free_port(), f"gradeloop-{uuid.uuid4().hex}"
    arguments = ScriptArguments(
        model=outline.name_or_path,
        host=_LOOPBACK,
        port=port,
        tensor_parallel_size=shards,
        data_parallel_size=devices // shards,
        max_model_len=length,
        enforce_eager=memory is None,
        vllm_model_impl="auto",
        log_level="warning",
        trust_remote_code=remote_code_allowed(),
    )
    # By default the server would take limits and penalties from the model's generation_config.json.
    extra = [f"--served-model-name={name}", f"--max-num-seqs={spec.sampling_batch}", "--generation-config=vllm"]
    # vLLM crashes as it warms up if this is more than its sequences can hold.
    extra.append(f"--max-num-batched-tokens={min(4096, spec.sampling_batch * length)}")
    python, *command = build_command(arguments, extra)
    _keep_to_loopback()
    process = ServerProcess([python, "-P", *command], server_environment(os.environ))
    url = f"http://{_LOOPBACK}:{port}"
    with httpx.Client(base_url=url, trust_env=False) as client:
        process.wait_until(lambda: _serves(client, name), _SECONDS_TO_START)
    return Server(process, url, spec.sampling_batch * devices // shards)


def shards_for(model: PreTrainedModel, devices: int, device_memory: int | None) -> int:
    """Over how many devices to split each copy of the model: the fewest that hold it, as whole copies sample faster."""
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", None) or 1
    key_heads = getattr(config, "num_key_value_heads", None) or heads
    possible = [
        count
        for count in range(1, devices + 1)
        if devices % count == heads % count == 0 and (key_heads % count == 0 or count % key_heads == 0)
    ]
    size = model.num_parameters() * _BYTES_A_WEIGHT
    roomy = (count for count in possible if device_memory is None or size / count <= device_memory * _WEIGHTS_SHARE)
    return next(roomy, possible[-1])


def server_environment(of_engine: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in of_engine.items() if not name.startswith(_OF_TORCHRUN)}
    # The routes that take new weights exist only in vLLM's development mode.
    return inherited | {"CUDA_VISIBLE_DEVICES": of_engine.get(SERVER_GPUS, ""), "VLLM_SERVER_DEV_MODE": "1"}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _keep_to_loopback() -> None:
    """TRL's client would go through any proxy that is set, and meet the server's workers on the host's address."""
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if direct != "*":
        os.environ["no_proxy"] = f"{direct},{_LOOPBACK}".lstrip(",")
    os.environ.setdefault("VLLM_HOST_IP", _LOOPBACK)
    os.environ.pop("VLLM_API_KEY", None)  # It is for some other server, and TRL's client sends none.


def _serves(client: httpx.Client, name: str) -> bool:
    """By name, in case another run's server took the port first."""
    try:
        return name in client.get("/v1/models").text
    except httpx.HTTPError:
        return False
