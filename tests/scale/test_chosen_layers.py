"""Training some of a model's layers, through the real engine."""

import io
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from tests.support import folders
from tests.support.examples import example, reward
from tests.support.tiny_judges import save_tiny_embedding_model
from tests.support.tiny_models import save_tiny_model, tiny_model
from workers.catalogue import entries
from workers.events import Started
from workers.inference.caller import Caller
from workers.inference.memory import Shape, estimate_bytes
from workers.inference.preflight import preflight
from workers.inference.requests import Hardware, Preflight, Split
from workers.spec import RunSpec

PAIRS = [example(f"Say {n}", completion=f"It is {n}.", chosen=f"It is {n}.", rejected="No.") for n in range(4)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("five-layers"), num_hidden_layers=5)


def changed(model, folder, step=1):
    before = load_file(model / "model.safetensors")
    return {
        name for name, now in folders.weights(folder, step).items() if name in before and not now.equal(before[name])
    }


def in_layers(model, *layers):
    prefixes = tuple(f"model.layers.{layer}." for layer in layers)
    return {name for name in load_file(model / "model.safetensors") if name.startswith(prefixes)}


def test_the_entry_changes_only_the_middle_layer_where_plain_grpo_changes_everything(model, tmp_path):
    plain = folders.train(tmp_path / "plain", model, steps=1, tuning="full")
    assert changed(model, plain) == set(load_file(model / "model.safetensors"))

    single = folders.train(
        tmp_path / "single", model, steps=2, checkpoint_every=1, **entries()["single-layer"].settings
    )
    assert changed(model, single) == changed(model, single, 2) == in_layers(model, 2)
    assert folders.events(single, Started)[0].setup["Trained layers"] == "2 of 0-4"
    moments = torch.load(single.checkpoint_path(2) / "optimizer.pt")["state"].values()
    # Attention, the feed-forward and two norms.
    assert sum(state["exp_avg"].numel() for state in moments) == 64 * (128 + 64 + 64 + 128) + 3 * 64 * 128 + 2 * 64

    uninterrupted = {name: tensor.clone() for name, tensor in folders.weights(single, 2).items()}
    shutil.rmtree(single.checkpoint_path(2))
    assert folders.attempt(single).outcome == "succeeded"
    assert all(tensor.equal(uninterrupted[name]) for name, tensor in folders.weights(single, 2).items())


@pytest.mark.parametrize("checkpointing", [False, True], ids=["plain", "checkpointing"])
@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_the_backward_pass_stops_at_the_lowest_trained_layer(model, tmp_path, monkeypatch, tuning, checkpointing):
    in_the_graph, forward = set(), LlamaDecoderLayer.forward

    def watched(layer, *arguments, **keywords):
        output = forward(layer, *arguments, **keywords)
        if output.requires_grad:
            in_the_graph.add(layer.self_attn.layer_idx)
        return output

    monkeypatch.setattr(LlamaDecoderLayer, "forward", watched)
    folder = folders.train(tmp_path, model, steps=1, layers="2, 3", tuning=tuning, gradient_checkpointing=checkpointing)
    assert in_the_graph == {2, 3, 4}
    if tuning == "full":
        assert changed(model, folder) == in_layers(model, 2, 3)
    else:
        learnt = [name for name, tensor in folders.weights(folder, 1).items() if "lora_B" in name and tensor.any()]
        assert sorted(name.split(".")[4] for name in learnt) == ["2"] * 7 + ["3"] * 7
        assert len(folders.weights(folder, 1)) == 2 * len(learnt)


@pytest.mark.parametrize("recipe", ["sft", "dpo", "on-policy-distillation"])
def test_other_objectives_train_only_the_chosen_layers(model, tmp_path, recipe):
    teacher = {"teacher": str(model), "teacher_temperature": 0.5} if "distillation" in recipe else {}
    settings = {"recipe": recipe, "objective": teacher, "steps": 1, "tuning": "full", "layers": "0, 4"}
    assert changed(model, folders.train(tmp_path, model, examples=PAIRS, **settings)) == in_layers(model, 0, 4)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_reward_models_head_trains_too(model, tmp_path, tuning):
    settings = {"recipe": "reward-model", "steps": 2, "checkpoint_every": 1, "evaluate": False, "layers": "middle"}
    folder = folders.train(tmp_path, model, examples=PAIRS, tuning=tuning, **settings)
    first, second = folders.weights(folder, 1), folders.weights(folder, 2)
    assert any(not second[name].equal(first[name]) for name in second if "score" in name)
    before, after = load_file(model / "model.safetensors"), load_file(folder.model_path / "model.safetensors")
    moved = {name for name in after.keys() & before.keys() if not after[name].equal(before[name])}
    assert moved == {name for name in in_layers(model, 2) if tuning == "full" or "proj" in name}


@pytest.mark.parametrize(
    ("family", "sizes", "layer"),
    [
        ("gpt2", {}, "transformer.h.1."),
        ("qwen3_moe", {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, "model.layers.1."),
        ("bert", {}, "encoder.layer.0."),
    ],
)
def test_layers_are_found_under_other_names(tmp_path, family, sizes, layer):
    is_encoder = family == "bert"
    base = (
        save_tiny_embedding_model(tmp_path / "base")
        if is_encoder
        else save_tiny_model(tmp_path / "base", family, **sizes)
    )
    settings = {"recipe": "reward-model" if is_encoder else "sft", "steps": 1, "layers": "middle", "evaluate": False}
    adapted = folders.weights(folders.train(tmp_path / "run", base, examples=PAIRS, **settings), 1)
    assert {layer in name for name in adapted if "lora_" in name} == {True}
    assert any("experts" in name for name in adapted) == (family == "qwen3_moe")


@pytest.mark.parametrize("recipe", ["grpo", "sft", "reward-model"])
def test_a_layer_that_the_model_lacks_is_refused_in_preflight_and_by_the_engine(model, tmp_path, recipe):
    folder = folders.prepare(tmp_path, model, examples=PAIRS, recipe=recipe, layers="3-5")
    reason = "The model has 5 layers, counted from 0, so it has no layer 5."
    assert folders.attempt(folder).reason == reason

    def finding(layers):
        spec = folder.job().spec.model_copy(update={"layers": layers})
        splits = [Split(name="training", path=folder.train_path, longest_prompts=[0])]
        found = preflight(Preflight(spec=spec, reward=reward(), splits=splits), Caller(io.BytesIO())).findings
        return next((one.level, one.text) for one in found if one.subject == "Layers")

    assert finding("3-5") == ("error", f"{reason} Set “Layers to train” to “middle”, or to numbers from 0 to 4.")
    assert finding("middle 3") == ("good", "The layers that it trains are 1-3 of 0-4.")


def test_the_memory_estimate_counts_only_what_is_trained_and_above():
    model = tiny_model(num_hidden_layers=5)
    every, one = model.num_parameters(), sum(weights.numel() for weights in model.model.layers[2].parameters())

    def parts(layers):
        spec = RunSpec(model="some/model", tuning="full", layers=layers, sampling_batch=1)
        return estimate_bytes(spec, Shape.of(model), 10, Hardware())

    assert parts("")["weights and optimiser"] == 16 * every
    assert parts("middle")["weights and optimiser"] == 4 * every + 12 * one
    top, middle, bottom, whole = (parts(layers)["activations"] for layers in ("4", "2", "0", ""))
    assert top < middle < bottom == whole


def test_the_memory_estimate_is_for_one_of_a_runs_devices():
    model, gpu = tiny_model(), Hardware(is_gpu=True, memory_bytes=2**30)
    spec = RunSpec(model="some/model", tuning="full", devices=4, parallelism="fsdp", sampler_devices=1)
    parts = estimate_bytes(spec, Shape.of(model), 10, gpu)
    assert parts["weights and optimiser"] == (4 + 12 / 4) * model.num_parameters()
    assert "vLLM" not in parts
