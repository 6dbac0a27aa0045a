"""QLoRA through the real engine and bitsandbytes, on the CPU."""

import io
import shutil
import sys
from importlib import import_module

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, BitsAndBytesConfig

from tests.support import folders
from tests.support.examples import example, reward
from tests.support.tiny_models import save_tiny_model
from workers.engine.export import write
from workers.engine.loading import load_model
from workers.engine.teachers import Revisions, load_teachers
from workers.engine.tuning import lora_config
from workers.events import Started, StepDone
from workers.exporting import ExportOrder
from workers.inference.caller import Caller
from workers.inference.held_models import borrowed_model
from workers.inference.memory import Shape, estimate_bytes
from workers.inference.preflight import preflight
from workers.inference.requests import Hardware, Preflight, Split
from workers.spec import RunSpec

NF4 = {"quantisation": "nf4"}
TOKENS = torch.arange(4, 40)[None]
PAIRS = [example(f"Say {n}", completion=f"It is {n}.", chosen=f"It is {n}.", rejected="No.") for n in range(4)]


def stock_four_bit(folder, kind=AutoModelForCausalLM, **options):
    """As transformers loads it. In training mode, since otherwise some CPUs compute in bfloat16."""
    config = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    return kind.from_pretrained(folder, quantization_config=config, device_map="cpu", **options).train()


def logits(model):
    return model(TOKENS).logits.detach()


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=0)


def checked(folder, groups=0):
    splits = [Split(name="training", path=folder.train_path, longest_prompts=[0])]
    request = Preflight(spec=folder.job().spec, reward=reward(), splits=splits, groups=groups)
    return preflight(request, Caller(io.BytesIO()))


def exported(folder, target, merged):
    spec = folder.job().spec
    checkpoint = folder.checkpoint_path(spec.steps)
    where = {"checkpoint": checkpoint, "target": target, "base_name": spec.model}
    write(ExportOrder(spec=spec, merged=merged, precision="float32", **where), lambda _: None)
    return target


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    settings = {"steps": 2, "checkpoint_every": 1, "kl_weight": 0.1, "learning_rate": 1e-2, **NF4}
    return folders.train(tmp_path_factory.mktemp("qlora"), tiny_model, held_out=PAIRS, **settings)


def test_gradients_after_sampling_are_those_of_stock_qlora(tiny_model):
    spec = RunSpec(model=str(tiny_model), **NF4)
    ours = load_model(spec, None)[0]
    assert (logits(ours.eval()) - logits(AutoModelForCausalLM.from_pretrained(tiny_model))).abs().max() > 0.05
    stock_config = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    ours, stock = get_peft_model(ours, lora_config(spec)), get_peft_model(stock_four_bit(tiny_model), stock_config)
    ours.load_state_dict({name: one for name, one in stock.state_dict().items() if "lora_" in name}, strict=False)
    with torch.no_grad():
        ours.eval()(TOKENS)
    gradients = []
    for model in (ours, stock):
        model.train()(TOKENS, labels=TOKENS).loss.backward()
        gradients.append({name: weights.grad for name, weights in model.named_parameters() if weights.requires_grad})
    assert all(gradient.any() for name, gradient in gradients[0].items() if "lora_B" in name)
    torch.testing.assert_close(*gradients)


def test_grpo_trains_every_adapter_says_so_and_resumes_exactly(trained, tmp_path):
    setup = folders.events(trained, Started)[0].setup
    assert setup["Quantisation"] == "nf4 (QLoRA)"
    assert "bitsandbytes" in setup["Packages"]
    uninterrupted = folders.weights(trained, 2)
    assert len(uninterrupted) == 2 * 7 * 2
    assert all(tensor.any() for tensor in uninterrupted.values())

    copy = type(trained)(shutil.copytree(trained.path, tmp_path / "copy"))
    shutil.rmtree(copy.checkpoint_path(2))
    assert folders.attempt(copy).outcome == "succeeded"
    assert all(tensor.equal(uninterrupted[name]) for name, tensor in folders.weights(copy, 2).items())


@pytest.mark.parametrize(
    "settings",
    [{"recipe": "sft"}, {"recipe": "dpo", "layers": "middle", "gradient_checkpointing": True}],
    ids=["sft", "dpo"],
)
def test_an_offline_loss_falls(tiny_model, tmp_path, settings):
    folder = folders.train(tmp_path, tiny_model, examples=PAIRS, steps=3, prompts_per_step=4, **settings, **NF4)
    first, second, third = (step.metrics["loss"] for step in folders.events(folder, StepDone))
    assert first > second > third


def test_the_adapter_stays_in_float32_when_the_run_is_in_bfloat16(tiny_model, tmp_path):
    folder = folders.train(tmp_path, tiny_model, steps=1, precision="bfloat16", **NF4)
    saved = [tensor for name, tensor in folders.weights(folder, 1).items() if "lora_B" in name]
    assert all(tensor.dtype == torch.float32 and not tensor.equal(tensor.bfloat16().float()) for tensor in saved)


def test_the_playground_evaluations_and_exports_put_the_adapter_on_the_unquantised_base(trained, tiny_model, tmp_path):
    checkpoint = str(trained.checkpoint_path(2))
    expected = logits(PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), checkpoint))
    assert (expected - logits(AutoModelForCausalLM.from_pretrained(tiny_model))).abs().max() > 0.1

    assert_same(logits(load_model(RunSpec(model=checkpoint, objective={"kind": "assess"}, **NF4), None)[0]), expected)
    with borrowed_model(RunSpec(model=checkpoint), lambda _: None) as held:
        assert_same(logits(held.model), expected)
    assert_same(logits(AutoModelForCausalLM.from_pretrained(exported(trained, tmp_path / "whole", True))), expected)
    adapter = exported(trained, tmp_path / "adapter", False)
    assert_same(logits(PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), adapter)), expected)


def test_a_run_from_a_checkpoint_quantises_the_merged_model_and_ends_in_one_adapter(trained, tiny_model, tmp_path):
    start = trained.checkpoint_path(2)
    merged = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), start).merge_and_unload()
    merged.save_pretrained(tmp_path / "merged")
    later = folders.train(tmp_path / "later", start, steps=1, learning_rate=1e-2, **NF4)
    assert_same(logits(load_model(later.job().spec, None)[0]), logits(stock_four_bit(tmp_path / "merged")))
    assert len(checked(later, groups=1).groups) == 1

    joined = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), later.model_path)
    assert_same(logits(joined), logits(PeftModel.from_pretrained(merged, later.checkpoint_path(1))))


def test_a_reward_model_is_saved_and_exported_as_it_scored_in_training(tiny_model, tmp_path):
    settings = {"recipe": "reward-model", "steps": 2, "evaluate": False, **NF4}
    folder = folders.train(tmp_path / "run", tiny_model, examples=PAIRS, **settings)
    base = stock_four_bit(tiny_model, AutoModelForSequenceClassification, num_labels=1, ignore_mismatched_sizes=True)
    as_trained = logits(PeftModel.from_pretrained(base, folder.checkpoint_path(2)).train())
    for saved in (folder.model_path, exported(folder, tmp_path / "export", True)):
        assert {tensor.dtype for tensor in load_file(saved / "model.safetensors").values()} == {torch.float32}
        assert_same(logits(AutoModelForSequenceClassification.from_pretrained(saved)), as_trained)


def test_a_teacher_is_not_quantised(tiny_model):
    (teacher,) = load_teachers([str(tiny_model)], RunSpec(model=str(tiny_model), **NF4), Revisions()).values()
    assert_same(logits(teacher), logits(AutoModelForCausalLM.from_pretrained(tiny_model)))


@pytest.mark.parametrize("recipe", ["grpo", "reward-model"])
def test_a_missing_package_is_named(tiny_model, tmp_path, monkeypatch, trained, recipe):
    folder = folders.prepare(tmp_path, tiny_model, examples=PAIRS, recipe=recipe, **NF4)
    import_module("workers.engine.reward_modelling")  # While TRL can still import the package that it has found.
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    reason = "Quantisation needs the package bitsandbytes, which is not installed on this worker."
    assert folders.attempt(folder).reason == reason
    assert [one.subject for one in checked(folder).findings if one.text.startswith(reason)] == ["Quantisation"]


def test_a_model_with_nothing_to_quantise_is_refused(tmp_path):
    folder = folders.prepare(tmp_path / "run", save_tiny_model(tmp_path / "base", "gpt2"), **NF4)
    assert folders.attempt(folder).reason == "A model of the type “gpt2” has no layers that can be held in four bits."


def test_the_memory_estimate_is_what_the_weights_take(tiny_model):
    spec = RunSpec(model=str(tiny_model), **NF4)
    shape, model = Shape.of(AutoModelForCausalLM.from_pretrained(tiny_model)), load_model(spec, None)[0]
    scales = (one.quant_state.absmax for one in model.parameters() if hasattr(one, "quant_state"))
    held = sum(tensor.nbytes for tensor in (*model.parameters(), *scales))
    adapter, _ = get_peft_model(model, lora_config(spec)).get_nb_trainable_parameters()
    estimated = estimate_bytes(spec, shape, 10, Hardware())["weights and optimiser"]
    assert estimated - 16 * adapter == pytest.approx(held, rel=0.001)
