"""A run whose model is what an earlier run made."""

import io
import json
import shutil

import pytest
import torch
from peft import IA3Config, LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import folders, tiny_models
from tests.support.examples import example, reward
from workers.engine import stacking
from workers.engine.loading import load_model
from workers.events import StepDone
from workers.inference.caller import Caller
from workers.inference.preflight import preflight
from workers.inference.requests import Preflight, Split
from workers.inference.sampling import sample_answer
from workers.lineage import Lineage, lineage
from workers.spec import STARTER_MODEL, RunSpec

TOKENS = torch.arange(4, 40)[None]
BRIEFLY = {"steps": 1, "learning_rate": 1e-2}
TEMPLATE = "Be brief. " + tiny_models.TEMPLATE


def logits(base, *adapters):
    """By PEFT alone, with the last adapter left unmerged as a user would have it."""
    model = AutoModelForCausalLM.from_pretrained(base)
    for adapter in adapters:
        model = PeftModel.from_pretrained(model.merge_and_unload() if isinstance(model, PeftModel) else model, adapter)
    return model(TOKENS).logits.detach()


def save_adapter(folder, base, config):
    torch.manual_seed(1)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    for weights in model.parameters():
        if weights.requires_grad:
            weights.data += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return folder


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=0)


def test_three_lora_runs_end_in_one_adapter_that_needs_only_the_base(tiny_model, tmp_path):
    first = folders.train(tmp_path / "first", tiny_model, lora_rank=4, **BRIEFLY)
    second = folders.train(tmp_path / "second", first.output_path(), lora_rank=2, lora_alpha=5, **BRIEFLY)
    third = folders.train(tmp_path / "third", second.output_path(), lora_rank=8, kl_weight=0.1, **BRIEFLY)
    chain = [folder.checkpoint_path(1) for folder in (first, second, third)]
    expected = logits(tiny_model, *chain)
    assert not first.model_path.exists()
    assert (expected - logits(tiny_model, *chain[:2])).abs().max() > 0.1
    # The reference is where the run started, and not the base.
    assert folders.events(third, StepDone)[0].metrics["kl"] == pytest.approx(0, abs=1e-6)

    shutil.rmtree(first.path)
    shutil.rmtree(second.path)
    assert json.loads((third.output_path() / "adapter_config.json").read_text())["r"] == 14
    assert lineage(str(third.output_path())) == Lineage(str(tiny_model), (third.model_path,))
    assert_same(logits(tiny_model, third.output_path()), expected)
    assert AutoTokenizer.from_pretrained(third.output_path()).chat_template == tiny_models.TEMPLATE


def test_an_attempt_that_dies_while_joining_leaves_no_model_and_the_next_makes_it(tiny_model, tmp_path, monkeypatch):
    earlier = save_adapter(tmp_path / "earlier", tiny_model, LoraConfig(target_modules=["q_proj"]))
    folder = folders.prepare(tmp_path / "run", earlier, **BRIEFLY)
    with monkeypatch.context() as patch:
        patch.setattr(stacking, "load_tokenizer", lambda _: 1 / 0)
        assert folders.attempt(folder).outcome == "failed"
    assert not folder.model_path.exists()
    for _ in range(2):
        assert folders.attempt(folder).outcome == "succeeded"
        assert not folders.events(folder, StepDone)
        assert_same(logits(tiny_model, folder.model_path), logits(tiny_model, earlier, folder.checkpoint_path(1)))


@pytest.mark.parametrize(
    ("family", "config", "stacks"),
    [
        ("llama", LoraConfig(use_rslora=True, rank_pattern={"v_proj": 3}, alpha_pattern={"q_proj": 21}), True),
        ("gpt2", LoraConfig(fan_in_fan_out=True), True),
        ("llama", LoraConfig(use_dora=True), False),
        ("llama", LoraConfig(modules_to_save=["norm"]), False),
        ("llama", LoraConfig(init_lora_weights="olora"), False),
        ("llama", IA3Config(), False),
    ],
    ids=["patterns", "conv1d", "dora", "modules_to_save", "olora", "ia3"],
)
def test_plain_lora_is_stacked_and_anything_else_is_merged(tmp_path, family, config, stacks):
    base = tiny_models.save_tiny_model(tmp_path / "base", family)
    first = save_adapter(tmp_path / "first", base, config)
    second = save_adapter(tmp_path / "second", base, LoraConfig(r=2, target_modules="all-linear"))
    joined = tmp_path / "joined"
    stacking.write_standalone(Lineage(str(base), (first, second)), joined)
    assert (joined / "adapter_config.json").exists() == stacks
    assert_same(logits(base, joined) if stacks else logits(joined), logits(base, first, second))


def test_an_update_too_small_for_bfloat16_survives_the_merge_and_is_the_same_each_time(tiny_model, tmp_path):
    adapter = save_adapter(tmp_path, tiny_model, LoraConfig(lora_alpha=0.02, target_modules=["up_proj"]))
    spec = RunSpec(model=str(adapter), precision="bfloat16")
    merged, again = (load_model(spec, None)[0].model.layers[0].mlp.up_proj.weight for _ in range(2))
    base = AutoModelForCausalLM.from_pretrained(tiny_model, dtype=torch.bfloat16)
    layer = PeftModel.from_pretrained(base, adapter).get_base_model().model.layers[0].mlp.up_proj
    update = layer.get_delta_weight("default").float()

    def share_kept(weights):
        return ((weights.float() - layer.weight.float()) * update).sum().item() / update.square().sum().item()

    assert share_kept((layer.weight + update).bfloat16()) < 0.5
    assert share_kept(merged) == pytest.approx(1, abs=0.15)
    assert merged.dtype == torch.bfloat16
    assert merged.equal(again)


def test_a_stacked_adapter_keeps_the_revision_of_a_base_on_the_hub(tiny_model, tmp_path):
    adapter = save_adapter(tmp_path / "adapter", tiny_model, LoraConfig())
    tiny_models.tiny_tokenizer().save_pretrained(adapter)
    stacking.write_standalone(Lineage(STARTER_MODEL, (adapter, adapter), "abc123"), tmp_path / "joined")
    assert lineage(str(tmp_path / "joined")) == Lineage(STARTER_MODEL, (tmp_path / "joined",), "abc123")


def test_an_adapters_own_chat_template_serves_the_checks_and_outlasts_full_fine_tuning(tiny_model, tmp_path):
    adapter = save_adapter(tmp_path / "adapter", tiny_model, LoraConfig())
    tiny_models.tiny_tokenizer(TEMPLATE).save_pretrained(adapter)
    folder = folders.train(
        tmp_path / "run", adapter, examples=[example("Hi")], tuning="full", steps=1, learning_rate=1e-9
    )

    model, tokenizer, _ = load_model(RunSpec(model=str(folder.output_path())), None)
    assert tokenizer.chat_template == TEMPLATE
    assert model.generation_config.eos_token_id == tiny_models.STOP_IDS
    assert_same(model(TOKENS).logits, logits(tiny_model, adapter))

    splits = [Split(name="training", path=folder.train_path, longest_prompts=[0])]
    request = Preflight(spec=folder.job().spec, reward=reward(), splits=splits, groups=1)
    found = preflight(request, Caller(io.BytesIO()))
    # "Be brief. ", <s>, "user:Hi", <end>, a new line and "assistant:".
    assert found.findings[0].text.startswith("The longest prompt has 30 tokens")
    assert len(found.groups) == 1
    assert 1 <= sample_answer(str(adapter), example("Hi"), 4, lambda _: None).token_count <= 4


def test_full_fine_tuning_is_held_to_the_adapted_model_and_not_its_base(tiny_model, tmp_path):
    earlier = save_adapter(tmp_path / "earlier", tiny_model, LoraConfig(target_modules=["q_proj", "down_proj"]))
    folder = folders.train(tmp_path / "run", earlier, tuning="full", kl_weight=0.1, **BRIEFLY)
    assert folders.events(folder, StepDone)[0].metrics["kl"] == pytest.approx(0, abs=1e-6)
