"""Training through real vLLM, on the CPU. Each case has a process of its own, because vLLM starts once in each."""

import json
import os
import subprocess
import sys
from operator import eq
from pathlib import Path

import pytest

pytestmark = pytest.mark.vllm

# Without these, vLLM's CPU build spends minutes compiling.
ON_THE_CPU = {
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_CPU_CI_ENV": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}


def probe(model, path, **settings):
    command = [sys.executable, "-m", "tests.support.vllm_probe", str(model), str(path), json.dumps(settings)]
    subprocess.run(command, env=os.environ | ON_THE_CPU, cwd=Path(__file__).parents[2], check=True, timeout=900)
    return json.loads((path / "probe.json").read_text())


def assert_follows_the_trained_weights(result):
    assert result["sampler"] == "vLLM"
    # vLLM computes in bfloat16, which can tip a near tie between two tokens, and leaves a gap of about 0.005.
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) >= 5
    assert sum(map(eq, result["vllm_greedy"], result["base_greedy"])) <= 1
    assert max(result["sampler_gaps"]) < 0.03


@pytest.mark.parametrize("settings", [{"tuning": "lora"}, {"tuning": "full"}, {"sleep": True}], ids=str)
def test_updated_weights_reach_the_sampler(tiny_model, tmp_path, settings):
    assert_follows_the_trained_weights(probe(tiny_model, tmp_path, **settings))


def test_the_checks_would_notice_a_stale_sampler(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, skip_sync=True)
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) <= 1
    assert min(result["sampler_gaps"][1:]) > 0.3


def test_a_resumed_run_samples_from_its_checkpoint(tiny_model, tmp_path):
    probe(tiny_model, tmp_path, steps=2)
    result = probe(tiny_model, tmp_path, steps=4)
    assert len(result["sampler_gaps"]) == 2
    assert_follows_the_trained_weights(result)


def test_fifty_syncs_in_bfloat16_leave_the_frozen_weights_alone(tiny_model, tmp_path):
    assert probe(tiny_model, tmp_path, precision="bfloat16")["frozen_weights_changed"] == []


def test_a_stage_samples_from_an_earlier_ones_adapter_at_each_temperature(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, frozen=True)
    assert result["sampler"] == "vLLM"
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) >= 5
    assert sum(map(eq, result["vllm_greedy"], result["base_greedy"])) <= 1
    assert sum(map(eq, result["vllm_greedy"], result["vllm_hot"])) <= 1
