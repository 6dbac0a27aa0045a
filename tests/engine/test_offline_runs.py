"""Offline runs from end to end: stopping, held-out scores, messy rows, and the reward model as a term."""

import math

import pytest
import torch
from safetensors.torch import load_file

from tests.support import folders
from tests.support.examples import example, score_one
from tests.support.tiny_judges import save_tiny_entailment_model
from tests.support.tiny_models import END_OF_TURN, save_tiny_model, tiny_tokenizer
from tests.support.tiny_models import tiny_model as new_tiny_model
from workers.commands import Stop
from workers.engine.batching import Epochs
from workers.engine.chat import Chat
from workers.engine.offline import OfflineAttempt
from workers.events import Evaluated, Notice, StepDone

PAIRS = [example(f"Say {n}" + "!" * n, chosen=f"Yes {n}", rejected="No" + "o" * n) for n in range(5)]
HELD_OUT = [example(f"Say {n}", chosen=f"Yes {n}", rejected="Nooo") for n in (7, 8)]


def without_a_reward(folder):
    folder.prepare(
        folder.job().model_copy(update={"reward": None}), folder.path / "source", folder.path / "source-held-out"
    )
    return folder


def notices(folder):
    return [notice.text for notice in folders.events(folder, Notice)]


@pytest.mark.parametrize(
    ("recipe", "tuning"), [("sft", "lora"), ("dpo", "lora"), ("dpo", "full"), ("reward-model", "lora")]
)
def test_a_stopped_run_resumes_to_the_same_weights(tiny_model, tmp_path, monkeypatch, recipe, tuning):
    settings = {"recipe": recipe, "tuning": tuning, "examples": PAIRS, "held_out": HELD_OUT, "schedule": "linear"}
    settings |= {"objective": {"epochs": 2}, "eval_every": 0, "max_new_tokens": 2}
    unbroken = folders.train(tmp_path / "unbroken", tiny_model, **settings)
    broken, begin_step = folders.prepare(tmp_path / "broken", tiny_model, **settings), OfflineAttempt.begin_step

    def stop_within_the_fifth(attempt, step):
        rows = begin_step(attempt, step)
        if step == 5:
            broken.commands().append(Stop(attempt=1))
        return rows

    monkeypatch.setattr(OfflineAttempt, "begin_step", stop_within_the_fifth)
    assert (folders.attempt(broken).outcome, broken.checkpoint_steps()) == ("stopped", [4])
    assert not broken.model_path.exists()
    assert folders.attempt(broken).outcome == "succeeded"
    assert [event.step for event in folders.events(broken, StepDone)] == [5, 6]
    assert [[event.step for event in folders.events(broken, Evaluated, number)] for number in (1, 2)] == [[0], [6]]
    resumed, expected = (load_file(next(run.output_path().glob("*.safetensors"))) for run in (broken, unbroken))
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)


def test_every_epoch_has_each_row_once_in_an_order_that_the_seed_fixes():
    def orders(seed):
        epochs = Epochs(range(10), size=4, seed=seed)
        return [[row for step in steps for row in epochs.batch(step)] for steps in ((1, 2, 3), (4, 5, 6))]

    first, second = orders(0)
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second
    assert orders(0) == [first, second] != orders(1)


def test_sft_teaches_a_reply_and_where_it_ends(tiny_model, tmp_path):
    examples, terms = [example("Hi", "ok")], [{"kind": "exact_match"}]
    settings = {"recipe": "sft", "steps": 12, "learning_rate": 0.01, "eval_every": 0}
    folder = folders.train(tmp_path, tiny_model, terms=terms, examples=examples, held_out=examples, **settings)
    before, after = folders.events(folder, Evaluated)
    assert (before.reward, after.reward, after.groups[0].rollouts[0].truncated) == (0, 1, False)


@pytest.mark.parametrize("recipe", ["sft", "dpo"])
def test_with_no_reward_the_held_out_loss_is_reported(tiny_model, tmp_path, recipe):
    settings = {"recipe": recipe, "examples": HELD_OUT, "held_out": HELD_OUT, "steps": 3, "eval_every": 2}
    folder = without_a_reward(folders.prepare(tmp_path, tiny_model, **settings))
    assert folders.attempt(folder).outcome == "succeeded"
    first, second, third = (step.metrics for step in folders.events(folder, StepDone))
    assert "held_out_loss" not in first
    # The splits are the same here, so it is the loss that the next step starts from.
    assert second["held_out_loss"] == pytest.approx(third["loss"], rel=1e-4)
    assert not folders.events(folder, Evaluated)


def test_rows_that_cannot_be_used_are_counted_and_the_epochs_cover_the_rest(tiny_model, tmp_path):
    examples = [example(completion=text, reward=reward) for text, reward in [("a", 1), ("b", 0), ("c", "")]]
    examples += [example(reward=1), example(completion="long" * 80, reward=1)]
    settings = {"recipe": "rft", "examples": examples, "objective": {"epochs": 1}}
    assert (
        "training example 5 have 347 tokens"
        in folders.attempt(folders.prepare(tmp_path, tiny_model, **settings)).reason
    )

    folder = folders.train(tmp_path, tiny_model, skip_long_prompts=True, **settings)
    assert notices(folder) == [
        "Skipped 3 of the training examples: 1 with no number in “reward”; 1 with no reply in “completion”, "
        "“chosen” or “reference”; 1 with a “reward” that RFT does not learn from.",
        "Skipped 1 of the training examples, as too long for the context.",
        "The epochs end at step 1, as they cover only the examples that are trained on.",
    ]
    assert folder.checkpoint_steps() == [1]


def test_a_dataset_with_nothing_to_learn_from_fails_before_the_model_is_loaded(tmp_path):
    finished = folders.attempt(folders.prepare(tmp_path, tmp_path / "no model", recipe="dpo"))
    assert finished.reason.startswith("DPO can learn from none of the training examples: there are 7 with no reply")


def test_a_loss_that_is_not_finite_fails_the_run(tmp_path):
    model = save_tiny_model(tmp_path / "broken")
    broken = new_tiny_model()
    broken.model.norm.weight.data.fill_(math.nan)
    broken.save_pretrained(model)
    folder = folders.prepare(tmp_path, model, recipe="sft")
    assert folders.attempt(folder).reason.startswith("The loss is no longer a finite number")
    assert not folder.checkpoint_steps()


def test_a_reply_that_spells_a_special_token_stays_text():
    chat = Chat(new_tiny_model(), tiny_tokenizer())
    token_ids = chat.encode_reply(chat.encode_prompt(example().prompt), "a<end>b")
    assert (len(token_ids), token_ids.index(END_OF_TURN)) == (8, 7)


@pytest.mark.parametrize(("start", "tuning"), [("adapter", "lora"), ("encoder", "lora"), ("encoder", "full")])
def test_the_reward_term_scores_as_the_reward_model_was_trained(tiny_model, tmp_path, start, tuning):
    if start == "encoder":
        model = save_tiny_entailment_model(tmp_path / "encoder")
    else:
        model = folders.train(tmp_path / "sft", tiny_model, recipe="sft", steps=1, learning_rate=0.05).output_path()
    chosen, rejected = "<think>Hm</think>Yes</s>", "No"
    pairs = [example("Is it?", chosen=chosen, rejected=rejected)]
    settings = {"recipe": "reward-model", "tuning": tuning, "examples": pairs, "held_out": pairs}
    # The rate is still rising, so that a run of one step more takes the same steps first.
    settings |= {"warmup_steps": 10, "learning_rate": 0.01}
    folder = folders.train(tmp_path / "four", model, steps=4, **settings)
    fifth = folders.events(folders.train(tmp_path / "five", model, steps=5, **settings), StepDone)[-1]

    term = {"kind": "reward_model", "model": str(folder.output_path()), "normalise": False}
    margin = score_one(term, chosen, prompt="Is it?").value - score_one(term, rejected, prompt="Is it?").value
    assert margin == pytest.approx(fifth.metrics["margin"], abs=1e-3)
    assert margin > folders.events(folder, StepDone)[0].metrics["margin"] + 0.1
    assert folders.events(folder, Evaluated)[-1].terms == {"pair_accuracy": float(margin > 0)}


def test_a_reward_model_starts_from_the_adapter_and_sets_whole_prompts_aside(tiny_model, tmp_path):
    adapter = folders.train(tmp_path / "sft", tiny_model, recipe="sft", steps=1, learning_rate=0.05).output_path()
    pairs = [example(f"Say {n}", chosen="Yes", rejected=rejected) for n in range(4) for rejected in ("No", "Eh", "Ah")]
    settings = {"recipe": "reward-model", "objective": {"set_aside": 0.25, "epochs": 1}, "prompts_per_step": 9}
    folder = folders.train(tmp_path / "reward", adapter, examples=pairs, learning_rate=1e-9, **settings)
    assert [(event.step, event.examples) for event in folders.events(folder, Evaluated)] == [(0, 3), (1, 3)]
    assert "1 of the 4 training prompts are set aside" in notices(folder)[0]

    layer, factors = "model.layers.0.mlp.up_proj", load_file(adapter / "adapter_model.safetensors")
    down, up = (factors[f"base_model.model.{layer}.lora_{name}.weight"] for name in "AB")
    base, saved = (load_file(path / "model.safetensors")[f"{layer}.weight"] for path in (tiny_model, folder.model_path))
    torch.testing.assert_close(saved, base + 2 * up @ down)
