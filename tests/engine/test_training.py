from itertools import count
from statistics import fmean

import pytest
import torch
from peft import AutoPeftModelForCausalLM

from tests.support import folders
from tests.support.examples import example
from tests.support.tiny_models import save_tiny_model
from workers.commands import Stop
from workers.engine.attempt import Attempt
from workers.events import Acknowledged, CheckpointSaved, Evaluated, Notice, StepDone
from workers.pipeline import Pipeline

HELD_OUT = [example(f"Held out {number}", "a") for number in range(5)]


def steps_done(folder, number=None):
    return [event.step for event in folders.events(folder, StepDone, number)]


def stop_during(step, folder, monkeypatch, moment="end_step"):
    """Sends a stop as the step's update ends or, with "collect", just before it samples."""
    owner = {"end_step": Attempt, "collect": Pipeline}[moment]
    original, calls = getattr(owner, moment), count(1)

    def send_first(*arguments):
        if next(calls) == step:
            folder.commands().append(Stop(attempt=1))
        return original(*arguments)

    monkeypatch.setattr(owner, moment, send_first)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_model_learns_a_simple_reward(tiny_model, tmp_path, tuning):
    terms = [{"kind": "regex", "pattern": "^[a-z]"}]
    settings = {"steps": 60, "prompts_per_step": 4, "samples_per_prompt": 8, "max_new_tokens": 1, "learning_rate": 3e-3}
    steps = folders.events(folders.train(tmp_path, tiny_model, terms=terms, tuning=tuning, **settings), StepDone)
    rewards = [step.metrics["reward"] for step in steps]
    assert fmean(rewards[:3]) < 0.25  # 26 of its 260 tokens are right.
    assert fmean(rewards[-10:]) > 0.5


@pytest.mark.parametrize(("prompts", "samples", "batch"), [(3, 4, 64), (1, 2, 1), (9, 3, 5)])
def test_any_batch_shape_trains_and_evaluates(tiny_model, tmp_path, prompts, samples, batch):
    shape = {"prompts_per_step": prompts, "samples_per_prompt": samples, "sampling_batch": batch}
    folder = folders.train(tmp_path, tiny_model, steps=1, held_out=HELD_OUT, **shape)
    assert [len(group["rollouts"]) for group in folders.trace(folder, 1)] == [samples] * prompts
    assert [event.examples for event in folders.events(folder, Evaluated)] == [5, 5]


def test_held_out_examples_are_scored_before_during_and_after_and_never_trained_on(tiny_model, tmp_path):
    folder = folders.train(tmp_path, tiny_model, steps=5, eval_every=2, eval_limit=3, held_out=HELD_OUT)
    evaluations = folders.events(folder, Evaluated)
    assert [event.step for event in evaluations] == [0, 2, 4, 5]
    assert len({tuple(group.example_index for group in event.groups) for event in evaluations}) == 1
    assert evaluations[0].reward == pytest.approx(sum(group.rollouts[0].reward for group in evaluations[0].groups) / 3)
    trained = [group["prompt"][0]["content"] for step in range(1, 6) for group in folders.trace(folder, step)]
    assert not [prompt for prompt in trained if prompt.startswith("Held out")]


@pytest.mark.parametrize(
    "settings", [{}, {"tuning": "full", "kl_weight": 0.1}, {"updates_per_step": 2, "schedule": "cosine"}], ids=str
)
def test_a_resumed_run_does_only_the_rest_and_ends_with_the_same_weights(tiny_model, tmp_path, monkeypatch, settings):
    settings = {"steps": 6, "held_out": HELD_OUT, **settings}
    whole = folders.train(tmp_path / "whole", tiny_model, **settings)
    folder = folders.prepare(tmp_path / "split", tiny_model, **settings)
    stop_during(4, folder, monkeypatch)

    assert folders.attempt(folder).outcome == "stopped"
    assert folder.checkpoint_steps() == [4]
    assert folders.events(folder, Acknowledged) == [Acknowledged(command=1)]
    assert folders.attempt(folder).outcome == "succeeded"
    assert (steps_done(folder, 1), steps_done(folder, 2)) == ([1, 2, 3, 4], [5, 6])
    torch.testing.assert_close(folders.weights(folder, 6), folders.weights(whole, 6), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("family", "tuning", "sizes"),
    [
        ("llama", "lora", {}),
        # These two are saved under other names than they run with.
        ("gpt_neox", "full", {}),
        ("qwen3_moe", "full", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}),
    ],
)
def test_a_stop_during_sampling_saves_the_step_before_and_loses_nothing(tmp_path, monkeypatch, family, tuning, sizes):
    model = save_tiny_model(tmp_path / "model", family, **sizes)
    whole = folders.train(tmp_path / "whole", model, tuning=tuning)
    folder = folders.prepare(tmp_path / "split", model, tuning=tuning)
    stop_during(3, folder, monkeypatch, moment="collect")
    assert [folders.attempt(folder).outcome for _ in range(2)] == ["stopped", "succeeded"]
    assert (steps_done(folder, 1), steps_done(folder, 2)) == ([1, 2], [3, 4])
    assert [saved.step for saved in folders.events(folder, CheckpointSaved)] == [2, 4]
    torch.testing.assert_close(folders.weights(folder, 4), folders.weights(whole, 4), atol=0, rtol=0)


def test_a_run_stopped_at_its_last_step_resumes_to_evaluate_the_trained_weights(tiny_model, tmp_path, monkeypatch):
    settings = {"steps": 2, "held_out": HELD_OUT, "learning_rate": 0.02}
    whole = folders.train(tmp_path / "whole", tiny_model, **settings)
    folder = folders.prepare(tmp_path / "split", tiny_model, **settings)
    stop_during(2, folder, monkeypatch)
    assert [folders.attempt(folder).outcome for _ in range(2)] == ["stopped", "succeeded"]
    assert steps_done(folder) == []
    assert folders.trace(folder, 2, held_out=True) == folders.trace(whole, 2, held_out=True)
    assert folders.trace(folder, 2, held_out=True) != folders.trace(whole, 0, held_out=True)


def test_a_stop_that_was_never_read_does_not_stop_the_next_attempt(tiny_model, tmp_path):
    folder = folders.prepare(tmp_path, tiny_model, steps=2)
    folder.attempt_path(1).mkdir(parents=True)
    folder.commands().append(Stop(attempt=1))
    assert folders.attempt(folder).outcome == "succeeded"


def test_the_newest_checkpoints_are_kept_and_load_in_plain_peft(tiny_model, tmp_path):
    folder = folders.train(tmp_path, tiny_model, steps=5, checkpoint_every=2, checkpoints_kept=2)
    assert folder.checkpoint_steps() == [4, 5]
    model = AutoPeftModelForCausalLM.from_pretrained(folder.checkpoint_path(5))
    assert all(weights.abs().sum() > 0 for name, weights in model.named_parameters() if "lora_B" in name)


def test_the_seed_decides_the_rollouts(tiny_model, tmp_path):
    first, again, other = (
        folders.trace(folders.train(tmp_path / name, tiny_model, steps=1, seed=seed), 1)
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again != other


def test_kl_is_measured_without_a_penalty(tiny_model, tmp_path):
    steps = folders.events(folders.train(tmp_path, tiny_model, steps=4, kl_every=3, learning_rate=0.01), StepDone)
    assert ["kl" in step.metrics for step in steps] == [True, False, False, True]
    assert steps[0].metrics["kl"] < 1e-6 < 1e-3 < steps[3].metrics["kl"]


def test_the_loss_is_near_zero_while_the_gradient_is_not(tiny_model, tmp_path):
    terms = [{"kind": "regex", "pattern": "[a-zA-Z]"}]
    folder = folders.train(tmp_path, tiny_model, terms=terms, steps=1, max_new_tokens=1, samples_per_prompt=16)
    (step,) = folders.events(folder, StepDone)
    assert abs(step.metrics["loss"]) < 1e-6 < 0.01 < step.metrics["grad_norm"]


def test_a_model_with_no_chat_template_trains_and_says_so(tmp_path):
    folder = folders.train(tmp_path / "run", save_tiny_model(tmp_path / "base", template=None), steps=1)
    assert "no chat template" in folders.events(folder, Notice)[0].text
    assert folders.events(folder, StepDone)[0].metrics["grad_norm"] > 0


def test_long_prompts_can_be_skipped_and_are_counted(tiny_model, tmp_path):
    examples = [example("x" * 500), example("short")]
    folder = folders.train(tmp_path, tiny_model, examples=examples, steps=1, skip_long_prompts=True)
    assert "Skipped 1 of the training examples" in folders.events(folder, Notice)[0].text
    assert [(group["example_index"], group["prompt"][0]["content"]) for group in folders.trace(folder, 1)] == [
        (1, "short")
    ] * 2


@pytest.fixture
def several_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_on_several_threads_a_repeat_ends_with_the_same_weights(tmp_path, several_threads, tuning):
    # Wide enough that torch gives its threads each a part of the gradient at the end of the shared prompt.
    model = save_tiny_model(tmp_path / "model", "llama", hidden_size=256)
    settings = {"steps": 2, "prompts_per_step": 1, "samples_per_prompt": 256, "max_new_tokens": 1, "tuning": tuning}
    terms = [{"kind": "regex", "pattern": "^[a-z]"}]
    first, second = (folders.train(tmp_path / name, model, terms=terms, **settings) for name in ("first", "second"))
    torch.testing.assert_close(folders.weights(second, 2), folders.weights(first, 2), atol=0, rtol=0)
    assert not torch.are_deterministic_algorithms_enabled()
