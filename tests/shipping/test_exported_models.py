"""What is exported loads with none of our code, by the very lines that the page shows, and answers as it did here."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
import torch
from django.conf import settings
from huggingface_hub import constants
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from rewards import local_models
from tests.support import tiny_models
from tests.support.errands import run_errands
from tests.support.exports import exported, trained_run, unpacked
from tests.support.playground import playground_reply
from tests.support.steering import supervised
from webapp.actions.forks import fork_run
from webapp.queries.exports import usage_of

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

PROMPT, NEW_TOKENS = "Your prompt", 24
OLD, NEW = "a" * 40, "b" * 40
PLAIN_PYTHON = """
import contextlib, importlib.util, io, json, sys
ours = map(importlib.util.find_spec, ["jobs", "webapp", "workers", "rewards"])
assert not any(found and found.origin for found in ours)  # An editable install leaves a folder of templates.
printed = []
for lines in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(lines, {})
    printed.append(output.getvalue().removesuffix("\\n"))
print(json.dumps(printed))
"""


def printed_by(exports, folder, **environment):
    """Without `site`, the .pth file that makes this checkout importable is never read."""
    for export in exports:
        unpacked(export, folder)
    lines = [
        usage_of(one).transformers.replace("max_new_tokens=256", f"max_new_tokens={NEW_TOKENS}") for one in exports
    ]
    done = subprocess.run(
        [sys.executable, "-S", "-P", "-c", PLAIN_PYTHON],
        input=json.dumps(lines),
        env=os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "HF_HUB_OFFLINE": "1", **environment},
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def reply(key):
    return playground_reply(key, PROMPT, max_new_tokens=NEW_TOKENS)


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """It holds lab/tiny, whose generation config has a penalty that would change a greedy reply."""
    repository = tmp_path / "cache" / "models--lab--tiny"
    for revision, spread in ((OLD, 0.1), (NEW, 0.2)):
        model = tiny_models.tiny_model(initializer_range=spread)
        model.generation_config.update(repetition_penalty=3.0, eos_token_id=[tiny_models.EOS, 259])
        model.save_pretrained(repository / "snapshots" / revision)
        tiny_models.tiny_tokenizer().save_pretrained(repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(OLD)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return repository


def test_every_kind_of_run_loads_in_plain_transformers_and_gives_the_playgrounds_reply(hub_cache, tmp_path):
    lora = trained_run("lab/tiny", "LoRA", checkpoint_every=1)
    stacked = trained_run(lora.folder.checkpoint_path(1), "Stacked", lora_rank=5, checkpoint_every=1, seed=1)
    full = trained_run("lab/tiny", "Full", tuning="full", learning_rate=0.003)
    on_full = trained_run(full.output_path, "On full")
    fork = fork_run(stacked, 1, None, None, 3, name="Fork", wake=False)
    supervised(fork)
    reward = trained_run(lora.output_path, "Reward", recipe="reward-model")
    base_reply = reply("lab/tiny")
    (hub_cache / "refs" / "main").write_text(NEW)  # The base changes on the hub after the training.

    exports = [exported(lora, "merged", work=run_errands), exported(lora, "adapter"), exported(full, "merged")]
    exports += [exported(stacked, form, step) for form in ("adapter", "merged") for step in (1, 2)]
    exports += [exported(run, form) for run in (on_full, fork) for form in ("adapter", "merged")]
    replies = {(one.run_id, one.step): reply(f"run:{one.run_id}@{one.step}") for one in exports}
    assert len({base_reply, *replies.values()}) == 1 + len(replies) == 7

    *printed, score = printed_by([*exports, exported(reward, "merged")], tmp_path / "elsewhere")
    assert printed == [replies[one.run_id, one.step] for one in exports]
    conversation = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": "The reply to score"}]
    (expected,) = local_models.classify(str(reward.output_path), [conversation], "")
    assert float(score) == pytest.approx(expected.values[0], abs=1e-5)

    for file in (tmp_path / "elsewhere").glob("*/*"):
        assert file.suffix in (".json", ".safetensors", ".jinja", ".md", ".html"), file
        assert not any(str(path).encode() in file.read_bytes() for path in (settings.ENV.home, tmp_path)), file
    adapter = tmp_path / "elsewhere" / "stacked-step-2-adapter"
    assert sorted(file.name for file in adapter.iterdir()) == [
        *("README.md", "adapter_config.json", "adapter_model.safetensors", "chat_template.jinja", "evidence.html"),
        *("generation_config.json", "tokenizer.json", "tokenizer_config.json"),
    ]
    config = json.loads((adapter / "adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"], config["r"]) == ("lab/tiny", OLD, 4 + 5)
    stops = json.loads((adapter / "generation_config.json").read_text())["eos_token_id"]
    assert stops == [tiny_models.EOS, tiny_models.END_OF_TURN, 259]  # The base's own lacks the template's end of turn.


def test_a_run_in_bfloat16_is_merged_in_bfloat16_without_losing_its_update(tiny_model, tmp_path):
    run = trained_run(tiny_model, precision="bfloat16", learning_rate=1e-4)
    merged = load_file(unpacked(exported(run, "merged"), tmp_path) / "model.safetensors")
    adapter = load_file(unpacked(exported(run, "adapter"), tmp_path) / "adapter_model.safetensors")
    base = AutoModelForCausalLM.from_pretrained(tiny_model, dtype=torch.bfloat16).state_dict()
    along = length = 0
    for layer in (name.removesuffix(".lora_A.weight") for name in adapter if "lora_A" in name):
        update = 32 / 4 * adapter[f"{layer}.lora_B.weight"].float() @ adapter[f"{layer}.lora_A.weight"].float()
        name = f"{layer.removeprefix('base_model.model.')}.weight"
        along += ((merged[name].float() - base[name].float()) * update).sum()
        length += update.square().sum()
    assert {weights.dtype for weights in merged.values()} == {torch.bfloat16}
    assert along / length == pytest.approx(1, abs=0.05)
