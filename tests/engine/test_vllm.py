"""Training through real vLLM, on the CPU. Each case has a process of its own, because vLLM starts once in each."""

import json
import subprocess
import sys
from itertools import groupby
from operator import eq
from pathlib import Path

import pytest

from tests.support import vllm_on_cpu
from tests.support.processes import free_port

pytestmark = pytest.mark.vllm

SHARDED = {"devices": 2, "parallelism": "fsdp"}


def probe(model, path, **settings):
    command = [sys.executable, "-m", "tests.support.vllm_probe", str(model), str(path), json.dumps(settings)]
    if ranks := settings.get("devices"):
        meeting = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *meeting, *command[1:]]
    environment = vllm_on_cpu.environment(path / "site")
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True, timeout=1500)
    return json.loads((path / "probe.json").read_text())


def assert_follows_the_trained_weights(result):
    assert result["sampler"] == "vLLM"
    # vLLM computes in bfloat16, which can tip a near tie between two tokens, and leaves a gap of about 0.005.
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) >= 5
    assert sum(map(eq, result["vllm_greedy"], result["base_greedy"])) <= 1
    assert max(result["sampler_gaps"]) < 0.03


def assert_honours_each_request(result):
    assert result["together"] == result["told"]
    assert len({tuple(tokens) for tokens in result["together"]}) >= 4
    assert sum(map(eq, result["together"], result["apart"])) >= 5  # A batch's size can change the rounding.
    assert result["lengths"] == [3, 1, 2]


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_updated_weights_reach_the_sampler(tiny_model, tmp_path, tuning):
    result = probe(tiny_model, tmp_path, tuning=tuning)
    assert_follows_the_trained_weights(result)
    assert_honours_each_request(result)


@pytest.mark.parametrize(
    "settings", [{"sampler_devices": 1}, {"sampler_devices": 2, "tuning": "full", **SHARDED}], ids=["one", "two"]
)
def test_a_server_follows_the_trained_weights_and_its_death_is_explained(tiny_model, tmp_path, settings):
    result = probe(tiny_model, tmp_path, **settings)
    assert_follows_the_trained_weights(result)
    assert_honours_each_request(result)
    assert result["death"].startswith("The vLLM server stopped.")
    assert (result["left"], result["listening"]) == (0, ["127.0.0.1"])


@pytest.mark.parametrize("sampler_devices", [0, 1])
def test_it_reports_the_likeliest_tokens_for_a_loss_that_needs_them(tiny_model, tmp_path, sampler_devices):
    result = probe(tiny_model, tmp_path, recipe="predictive-mask", temperature=0.7, sampler_devices=sampler_devices)
    assert max(result["likeliest_gap"], result["named_gap"], *result["sampler_gaps"]) < 0.04


def test_a_resumed_run_sleeps_through_every_update_and_wakes_once_for_each(tiny_model, tmp_path):
    probe(tiny_model, tmp_path, steps=2)
    result = probe(tiny_model, tmp_path, steps=4, sleep=True, kl_every=0)
    assert len(result["sampler_gaps"]) == 2
    assert_follows_the_trained_weights(result)
    # The last waking serves the evaluation and the probe's eight calls.
    step = ["weights", "kv_cache", "sleep", "forward"]
    assert [each for each, _ in groupby(result["told_to"])] == ["sleep", *step, *step, "weights", "kv_cache"]


def test_sharded_ranks_each_sample_a_share_from_a_vllm_that_sleeps(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, sleep=True, **SHARDED)
    assert_follows_the_trained_weights(result)
    assert_honours_each_request(result)


def test_the_checks_would_notice_a_stale_sampler(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, skip_sync=True)
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) <= 1
    assert min(result["sampler_gaps"][1:]) > 0.3


def test_each_of_two_roles_is_sampled_from_its_own_adapter(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, two_roles=True)
    assert (result["sampler"], len(result["sampler_gaps"])) == ("vLLM", 8)
    assert max(result["sampler_gaps"]) < 0.03
    assert result["gap_between_roles"] > 0.3


def test_fifty_syncs_in_bfloat16_leave_the_frozen_weights_alone(tiny_model, tmp_path):
    assert probe(tiny_model, tmp_path, precision="bfloat16")["frozen_weights_changed"] == []


def test_a_stage_samples_from_an_earlier_ones_adapter_at_each_temperature(tiny_model, tmp_path):
    result = probe(tiny_model, tmp_path, frozen=True)
    assert result["sampler"] == "vLLM"
    assert sum(map(eq, result["vllm_greedy"], result["trained_greedy"])) >= 5
    assert sum(map(eq, result["vllm_greedy"], result["base_greedy"])) <= 1
    assert sum(map(eq, result["vllm_greedy"], result["vllm_hot"])) <= 1
