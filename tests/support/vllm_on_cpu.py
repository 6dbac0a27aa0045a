"""What vLLM's CPU build lacks, stood in for. `install` runs in the trainer, and in each of a server's processes."""

import contextlib
import os
from pathlib import Path
from types import SimpleNamespace

# Without these, vLLM's CPU build spends minutes compiling.
_SETTINGS = {
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_CPU_CI_ENV": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}


def environment(folder):
    """`vllm serve` looks itself up by the official package's name. The same record makes this module a plugin."""
    record = folder / "vllm-0.32.0+cpu.dist-info"
    record.mkdir(parents=True, exist_ok=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: vllm\nVersion: 0.32.0+cpu\n")
    (record / "entry_points.txt").write_text(f"[vllm.general_plugins]\non_cpu = {__name__}:install\n")
    return os.environ | _SETTINGS | {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parents[2]}"}


def install():
    _keep_weights_loadable()
    _broadcast_without_nccl()


def let_a_cpu_send_weights():
    """Gradeloop and TRL each refuse, since NCCL cannot."""
    from trl.generation.vllm_client import VLLMClient

    from workers.engine import sampler_choice

    join = VLLMClient.init_communicator
    VLLMClient.init_communicator = lambda client, device: join(client, "cuda")
    sampler_choice._can_send_weights = lambda: True


def wipe_weights_on_sleep():
    """The CPU's worker ignores sleep. A GPU's discards the weights, and cannot compute until all is awake again.

    vLLM's own scheduler and bookkeeping of sleep still run. Returns a list of what the worker is told to do.
    """
    from trl.generation.vllm_generation import VLLMGeneration
    from vllm.v1.worker.cpu_worker import CPUWorker

    told, start = [], VLLMGeneration._init_vllm

    def sleep(worker, level):
        told.append("sleep")
        for weights in worker.model_runner.model.parameters():
            weights.data.zero_()

    def start_asleep(generation):
        start(generation)  # vLLM would refuse the setting here, on a CPU.
        generation.enable_sleep_mode = True
        generation.llm.sleep(level=2)

    CPUWorker.sleep, CPUWorker.wake_up = sleep, lambda _worker, tags: told.extend(tags)
    VLLMGeneration._init_vllm = start_asleep
    return told


def _keep_weights_loadable():
    """On some CPUs vLLM computes from a packed copy of each weight, which no sync can reach. On a GPU it does not."""
    import torch
    from vllm.model_executor.layers import utils

    def use_plain_kernel(layer, remove_weight):
        layer.cpu_linear = torch.nn.functional.linear

    utils.dispatch_cpu_unquantized_gemm = use_plain_kernel


def _broadcast_without_nccl():
    """Only NCCL's communicator and CUDA's streams are replaced. The meeting, packing and loading are the real ones."""
    import torch
    from vllm.distributed.utils import StatelessProcessGroup
    from vllm.distributed.weight_transfer import nccl_common, packed_tensor

    class OverTheStore:
        def __init__(self, host, port, rank, world_size, device):
            self.group = StatelessProcessGroup.create(host=host, port=port, rank=rank, world_size=world_size)

        def broadcast(self, tensor, src):
            tensor.copy_(self.group.broadcast_obj(tensor, src))

        def destroy(self):
            pass

    nccl_common.stateless_init_process_group = OverTheStore
    packed_tensor._get_streams = lambda _device, count: [SimpleNamespace(synchronize=lambda: None)] * count
    torch.cuda.stream = contextlib.nullcontext
    torch.accelerator.current_device_index = lambda: 0
