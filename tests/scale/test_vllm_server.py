"""What needs no vLLM: the server's layout and environment, and its process, for which small programs stand in."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from tests.support.processes import wait_for
from workers.engine.server_process import ServerProcess
from workers.engine.vllm_server import server_environment, shards_for
from workers.failure import RunFailure
from workers.launching import engine_environment

GIB = 2**30
WITH_A_CHILD = "import subprocess, sys; open(sys.argv[1], 'w').write(str(subprocess.Popen(['sleep', '600']).pid))"


def server(program, *arguments):
    return ServerProcess([sys.executable, "-c", program, *map(str, arguments)], os.environ)


def has_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("devices", "memory", "shards"),
    [(4, 80 * GIB, 1), (4, 16 * GIB, 2), (4, 8 * GIB, 4), (3, 16 * GIB, 1), (6, 8 * GIB, 2), (2, None, 1)],
)
def test_a_model_is_split_over_the_fewest_devices_that_hold_it_and_divide_its_heads(devices, memory, shards):
    with torch.device("meta"):  # Llama 2 at 7B: 12.6 GiB in bfloat16, and 32 heads.
        model = AutoModelForCausalLM.from_config(LlamaConfig())
    assert shards_for(model, devices, memory) == shards


def test_the_server_sees_only_its_own_gpus_and_nothing_of_torchrun():
    launched = engine_environment("0,1", "2,3") | {"RANK": "0", "MASTER_PORT": "1", "TORCHELASTIC_USE_AGENT_STORE": "1"}
    environment = server_environment(launched)
    assert environment["CUDA_VISIBLE_DEVICES"] == "2,3"
    assert not {"RANK", "MASTER_PORT", "TORCHELASTIC_USE_AGENT_STORE"} & set(environment)


def test_a_server_that_does_not_start_is_explained_by_its_root_cause(tmp_path, capsys):
    program = (
        f"{WITH_A_CHILD}; print('(EngineCore pid=1) ValueError: No available memory for the cache blocks.', flush=True)"
        "; raise RuntimeError('Engine core initialization failed. See root cause above.')"
    )
    with pytest.raises(RunFailure) as failure:
        server(program, tmp_path / "pid").wait_until(lambda: False, 60)
    said = "ValueError: No available memory for the cache blocks."
    assert failure.value.reason == f"The vLLM server did not start. It said: {said}"
    assert "more “Devices for a vLLM server”" in failure.value.advice
    assert said in capsys.readouterr().err
    wait_for(lambda: has_gone(tmp_path / "pid"), 10)


def test_a_server_that_never_answers_is_given_up():
    with pytest.raises(RunFailure, match="still not ready"):
        server("import time; time.sleep(600)").wait_until(lambda: False, 0.1)


def test_a_sync_does_not_wait_for_ever_on_a_server_that_was_killed():
    never = threading.Event()
    with pytest.raises(RunFailure, match=r"The vLLM server stopped\. It was killed"):
        server("import os; os.kill(os.getpid(), 9)").while_alive(never.wait)
    never.set()


def test_a_killed_engine_leaves_no_server(tmp_path):
    pid_file = tmp_path / "pid"
    command = [sys.executable, "-c", f"{WITH_A_CHILD}; import time; time.sleep(600)", str(pid_file)]
    program = (
        "import os, time; from workers.engine.server_process import ServerProcess; "
        f"server = ServerProcess({command!r}, os.environ); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as engine:
        try:
            wait_for(lambda: pid_file.exists() and pid_file.read_text(), 60)
            assert not has_gone(pid_file)
        finally:
            engine.kill()
    wait_for(lambda: has_gone(pid_file), 10)
