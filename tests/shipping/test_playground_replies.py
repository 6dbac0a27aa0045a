"""What the playground's models write, against the run's own answers and plain transformers and PEFT."""

import shutil
import threading
import weakref

import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from rewards.refusals import Refusal
from rewards.types import Message
from tests.support import folders, records
from tests.support.playground import InThisProcess, playground_reply
from tests.support.processes import wait_for
from tests.support.tiny_models import STOP_IDS, save_tiny_model
from workers.engine import transformers_sampler
from workers.events import Evaluated, Started
from workers.inference import held_models
from workers.inference.requests import WriteReply
from workers.inference.shelf import Shelf
from workers.spec import RunSpec


@pytest.fixture(autouse=True)
def roomy_shelf(monkeypatch):
    """Making room collects garbage, which is slow in a process as large as the tests'."""
    monkeypatch.setattr(held_models, "_shelf", Shelf(4, 1000, lambda: None))


def plain_reply(model, folder, prompt, max_new_tokens=8):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    output = model.generate(**inputs, do_sample=False, max_new_tokens=max_new_tokens)[0, inputs["input_ids"].shape[1] :]
    return tokenizer.decode([token for token in output.tolist() if token not in STOP_IDS], skip_special_tokens=True)


def written(model, prompt="Hello", on_text=lambda _: None, **settings):
    settings = {"temperature": 0, "max_new_tokens": 8, "seed": 0} | settings
    request = WriteReply(model=str(model), prompt=[Message(role="user", content=prompt)], **settings)
    return InThisProcess().ask(request.model_dump(), None, on_text)["completion"]["text"]


def save_adapter(base, folder, seed, **options):
    torch.manual_seed(seed)
    config = LoraConfig(**{"r": 4, "target_modules": "all-linear", "init_lora_weights": False} | options)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    for weights in model.parameters():
        if weights.requires_grad:
            weights.data += 0.1 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return folder


def with_peft(base, adapter):
    return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapter)


def borrowed(model):
    return held_models.borrowed_model(RunSpec.model_validate({"model": str(model)}), lambda _: None)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("tuning", ["lora", pytest.param("full", marks=pytest.mark.slow)])
def test_greedy_replies_are_the_runs_held_out_answers_and_those_of_plain_transformers(tiny_model, tuning):
    settings = {"tuning": tuning, "steps": 2, "learning_rate": 0.02}
    run = records.make_run(tiny_model, **settings)
    folders.train(run.folder.path, tiny_model, held_out=folders.EXAMPLES[:2], **settings)
    before, after = (
        {group.prompt[-1].content: group.rollouts[0].text for group in evaluated.groups}
        for evaluated in folders.events(run.folder, Evaluated)
    )
    assert before != after
    checkpoint = run.folder.checkpoint_path(2)
    plain = with_peft(tiny_model, checkpoint) if tuning == "lora" else AutoModelForCausalLM.from_pretrained(checkpoint)
    for prompt, answer in after.items():
        assert playground_reply(f"run:{run.pk}", prompt, 8) == answer == plain_reply(plain, checkpoint, prompt)
        assert playground_reply(f"run:{run.pk}@0", prompt, 8) == before[prompt]


@pytest.mark.django_db(transaction=True)
def test_the_model_that_a_run_began_from_answers_at_its_revision_and_precision(tiny_model, tmp_path, monkeypatch):
    repository, old, new = tmp_path / "models--lab--tiny", "a" * 40, "b" * 40
    shutil.copytree(tiny_model, repository / "snapshots" / old)
    save_tiny_model(repository / "snapshots" / new, hidden_size=96)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(new)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    run = records.make_run("lab/tiny", precision="bfloat16")
    records.report(records.claimed(run), Started(from_step=0, setup={"Model revision": old}))

    assert playground_reply(f"run:{run.pk}@0", "Hello", 8) == written(tiny_model, precision="bfloat16")
    assert [place.thing.model.dtype for place in held_models._shelf._places.values()] == [torch.bfloat16] * 2
    assert written("lab/tiny", precision="bfloat16") != written(tiny_model, precision="bfloat16")


def test_two_adapters_share_their_base_and_can_write_at_the_same_time(tiny_model, tmp_path):
    one, other = (save_adapter(tiny_model, tmp_path / str(seed), seed) for seed in (1, 2))
    expected = [plain_reply(with_peft(tiny_model, adapter), tiny_model, "Hello") for adapter in (one, other)]
    assert expected[0] != expected[1]
    between_tokens = []
    assert written(one, on_text=lambda _: between_tokens.append(written(other))) == expected[0]
    assert set(between_tokens) == {expected[1]}
    with borrowed(one) as first, borrowed(other) as second:
        places = [{weights.data_ptr() for weights in held.model.parameters()} for held in (first, second)]
        assert places[0] & places[1] == {weights.data_ptr() for weights in first.base.parameters()}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen3", "gemma2", "gpt2"])
def test_other_families_with_tied_embeddings_give_pefts_reply(tmp_path, family):
    base = save_tiny_model(tmp_path / "base", family, tie_word_embeddings=True)
    adapter = save_adapter(base, tmp_path / "adapter", 1)
    assert written(adapter) == plain_reply(with_peft(base, adapter), base, "Hello")


def test_an_adapter_that_changes_its_base_leaves_the_other_side_alone(tiny_model, tmp_path):
    adapter = save_adapter(tiny_model, tmp_path / "olora", 1, init_lora_weights="olora")
    base = plain_reply(AutoModelForCausalLM.from_pretrained(tiny_model), tiny_model, "Hello")
    assert written(tiny_model) == base
    assert written(adapter) == plain_reply(with_peft(tiny_model, adapter), tiny_model, "Hello") != base
    assert written(tiny_model) == base


def test_an_adapter_stands_on_the_adapters_before_it(tiny_model, tmp_path):
    first, second = (save_adapter(tiny_model, tmp_path / str(seed), seed) for seed in (1, 2))
    config = LoraConfig.from_pretrained(second)
    config.base_model_name_or_path = str(first)
    config.save_pretrained(second)
    chained = PeftModel.from_pretrained(with_peft(tiny_model, first).merge_and_unload(), second)
    assert written(second) == plain_reply(chained, tiny_model, "Hello")


def test_streamed_text_never_holds_part_of_a_character(tiny_model, monkeypatch):
    text = "né 日本 🙂"
    wanted = iter([*AutoTokenizer.from_pretrained(tiny_model).encode(text, add_special_tokens=False), 2])
    draw = transformers_sampler._Draws.draw

    def dictated(draws, logits, indices):
        return draw(draws, torch.zeros_like(logits).index_fill(1, torch.tensor([next(wanted)]), 1), indices)

    monkeypatch.setattr(transformers_sampler._Draws, "draw", dictated)
    model = save_tiny_model(tiny_model.with_name("one-stop"))
    (model / "generation_config.json").write_text('{"eos_token_id": 2}')
    streamed = []
    assert written(model, on_text=streamed.append, max_new_tokens=30) == text
    assert list(dict.fromkeys(streamed)) == [text[:length] for length in range(len(text) + 1)]


def test_a_seed_repeats_a_sampled_reply(tiny_model):
    replies = [written(tiny_model, temperature=1, seed=seed) for seed in (1, 2, 1)]
    assert replies[0] == replies[2] != replies[1]


def test_a_conversation_that_does_not_fit_says_what_would(tiny_model):
    # <s>, "user:", the message, <end>, a line break and "assistant:" are 218 of the model's 256 tokens.
    with pytest.raises(Refusal, match=r"has 218 tokens.*“Max new tokens” to 38 or less"):
        written(tiny_model, "x" * 200, max_new_tokens=39)


@pytest.mark.slow
def test_an_idle_model_is_unloaded_while_another_stays_in_use(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(held_models, "_shelf", Shelf(2, 0.01, held_models._free_memory))
    with borrowed(tiny_model):
        with borrowed(save_tiny_model(tmp_path / "other")) as held:
            weights = weakref.ref(held.base)
        del held
        wait_for(lambda: weights() is None)


def test_no_more_are_held_than_there_is_room_for():
    loads, waited = [], threading.Event()
    shelf = Shelf(2, 1000, lambda: None)

    def lend(name):
        return shelf.lend(name, lambda: loads.append(name) or name, waited.set)

    def use(name):
        with lend(name):
            pass

    for name in "abacab":
        use(name)
    assert loads == list("abcb")
    with lend("a"):
        with lend("b"):
            third = threading.Thread(target=use, args="d")
            third.start()
            waited.wait()
            assert "d" not in loads
        third.join()
    assert loads == list("abcbd")
