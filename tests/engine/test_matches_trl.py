"""Our engine trains; an unmodified GRPOTrainer is then fed the same tokens and rewards, and must agree."""

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from tests.support import folders
from tests.support.tiny_models import save_tiny_model
from workers.engine.attempt import Attempt
from workers.events import StepDone

TRL_LOSS_TYPES = {"token": "dapo", "sequence": "grpo", "constant": "dr_grpo"}


class Gradients(TrainerCallback):
    def __init__(self):
        self.by_update = []

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        trained = (weights for weights in model.parameters() if weights.requires_grad)
        self.by_update.append(torch.cat([weights.grad.flatten() for weights in trained]))


def train_ours(folder):
    folder.attempt_path(1).mkdir(parents=True)
    attempt, gradients = Attempt(folder, 1, folder.events(1)), Gradients()
    attempt.parts.trainer.add_callback(gradients)
    attempt.run()
    return attempt.parts.trainer.model, gradients.by_update


def replay_in_trl(folder, scratch):
    spec = folder.job().spec
    traces = [folders.trace(folder, step) for step in range(1, spec.steps + 1)]
    steps = iter([[(group, rollout) for group in trace for rollout in group["rollouts"]] for trace in traces])

    def rollouts(prompts, trainer):
        step = next(steps)
        return {
            "prompt_ids": [group["prompt_ids"] for group, _ in step],
            "completion_ids": [rollout["token_ids"] for _, rollout in step],
            "logprobs": None,
            "recorded": [rollout["reward"] for _, rollout in step],
        }

    gradients = Gradients()
    trainer = GRPOTrainer(
        model=spec.model,
        args=GRPOConfig(
            output_dir=scratch,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            per_device_train_batch_size=spec.prompts_per_step * spec.samples_per_prompt,
            num_generations=spec.samples_per_prompt,
            max_completion_length=spec.max_new_tokens,
            max_steps=spec.steps * spec.updates_per_step,
            num_iterations=spec.updates_per_step,
            learning_rate=spec.learning_rate,
            lr_scheduler_type="constant",
            beta=spec.kl_weight,
            temperature=spec.temperature,
            loss_type=TRL_LOSS_TYPES[spec.averaging],
            seed=spec.seed,
            logging_steps=spec.updates_per_step,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
        train_dataset=Dataset.from_dict({"prompt": ["unused"] * 100}),
        reward_funcs=lambda recorded, **_: recorded,
        rollout_func=rollouts,
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear") if spec.tuning == "lora" else None,
        callbacks=[gradients],
    )
    trainer.train()
    return trainer, gradients.by_update


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tuning": "full"},
        {"share_prompts": False},
        {"micro_batch_tokens": 48},
        {"gradient_checkpointing": True},
        {"temperature": 0.7},
        {"kl_weight": 0.5},
        {"kl_weight": 0.5, "tuning": "full", "updates_per_step": 2},
        {"updates_per_step": 3, "learning_rate": 5e-3},
        {"averaging": "sequence"},
        {"averaging": "constant"},
        # Many groups, and some whole steps, tie under this reward, and we skip their backward passes.
        {"terms": [{"kind": "regex", "pattern": "[a-h]"}], "prompts_per_step": 2, "samples_per_prompt": 2, "steps": 12},
    ],
    ids=str,
)
def test_loss_and_gradients_equal_stock_trl(tiny_model, tmp_path, settings):
    check_against_trl(tiny_model, tmp_path, settings)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {"temperature": 0.7, "kl_weight": 0.5}),
        ("qwen2", {"gradient_checkpointing": True}),
        ("qwen2", {"tuning": "full", "learning_rate": 1e-4}),
    ],
    ids=str,
)
def test_a_model_wide_enough_for_the_faster_layers_equals_stock_trl(tmp_path, family, settings):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64, "initializer_range": 0.05}
    check_against_trl(save_tiny_model(tmp_path / "model", family, **sizes), tmp_path, settings)


def check_against_trl(tiny_model, tmp_path, settings):
    folder = folders.prepare(
        tmp_path / "ours", tiny_model, **{"steps": 3, "prompts_per_step": 3, "samples_per_prompt": 4} | settings
    )
    model, ours = train_ours(folder)
    stock, theirs = replay_in_trl(folder, tmp_path / "stock")

    assert max(gradient.norm() for gradient in theirs) > 0.01
    for our_gradient, their_gradient in zip(ours, theirs, strict=True):
        assert (our_gradient - their_gradient).norm() <= 2e-4 * their_gradient.norm()
    logged = [entry for entry in stock.state.log_history if "loss" in entry]
    losses = [step.metrics["loss"] for step in folders.events(folder, StepDone)]
    assert losses == pytest.approx([entry["loss"] for entry in logged], abs=1e-5)
    for our_weights, their_weights in zip(model.parameters(), stock.model.parameters(), strict=True):
        assert (our_weights - their_weights).abs().mean() < 1e-6
