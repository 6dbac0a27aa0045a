"""Our engine trains; an unmodified GRPOTrainer is then fed the same tokens and rewards, and must agree."""

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

from tests.support import folders
from tests.support.tiny_models import save_tiny_model
from workers.engine.attempt import Attempt
from workers.events import StepDone

TRL_LOSS_TYPES = {"token": "dapo", "sequence": "grpo", "constant": "dr_grpo"}
OFF_POLICY = {"steps": 2, "updates_per_step": 3, "learning_rate": 3e-3}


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


def shared_arguments(spec, scratch):
    return {
        **{"output_dir": scratch, "use_cpu": True, "bf16": False, "gradient_checkpointing": False},
        "per_device_train_batch_size": spec.prompts_per_step * spec.samples_per_prompt,
        "num_generations": spec.samples_per_prompt,
        "max_completion_length": spec.max_new_tokens,
        "max_steps": spec.steps * spec.updates_per_step,
        "num_iterations": spec.updates_per_step,
        "learning_rate": spec.learning_rate,
        "lr_scheduler_type": "constant",
        "beta": spec.kl_weight,
        "temperature": spec.temperature,
        "seed": spec.seed,
        "logging_steps": spec.updates_per_step,
        **{"save_strategy": "no", "report_to": "none", "disable_tqdm": True},
    }


def replay_in_trl(folder, scratch, options):
    spec = folder.job().spec
    traces = [folders.trace(folder, step) for step in range(1, spec.steps + 1)]
    kept = [trace[: spec.prompts_per_step] for trace in traces]  # Those that a filter replaced come last.
    steps = iter([[(group, rollout) for group in trace for rollout in group["rollouts"]] for trace in kept])
    step = []

    def next_step():
        step[:] = next(steps)
        return [group["prompt_ids"] for group, _ in step], [rollout["token_ids"] for _, rollout in step]

    def rollouts(prompts, trainer):
        return dict(zip(("prompt_ids", "completion_ids"), next_step(), strict=True), logprobs=None)

    class FedRloo(RLOOTrainer):
        def _generate(self, prompts):  # It has no `rollout_func`.
            return *next_step(), [""] * len(step)

    gradients = Gradients()
    parts = {
        "model": spec.model,
        "train_dataset": Dataset.from_dict({"prompt": ["unused"] * 100}),
        "reward_funcs": lambda **_: [rollout["reward"] for _, rollout in step],
        "peft_config": LoraConfig(r=16, lora_alpha=32, target_modules="all-linear") if spec.tuning == "lora" else None,
        "callbacks": [gradients],
    }
    if spec.recipe == "rloo":
        trainer = FedRloo(args=RLOOConfig(**shared_arguments(spec, scratch)), **parts)
    else:
        arguments = shared_arguments(spec, scratch) | {"loss_type": TRL_LOSS_TYPES[spec.averaging]} | options
        trainer = GRPOTrainer(args=GRPOConfig(**arguments), rollout_func=rollouts, **parts)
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


@pytest.mark.parametrize(
    ("settings", "options", "acts"),
    [
        ({"recipe": "dr-grpo"}, {"loss_type": "dr_grpo", "scale_rewards": "none"}, "clipped_share"),
        (
            {"recipe": "gspo"},
            {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 3e-4, "epsilon_high": 4e-4},
            "clipped_share",
        ),
        ({"recipe": "cispo", "loss": {"cap": 1.2}}, {"loss_type": "cispo", "epsilon_high": 1.2}, "capped_share"),
        ({"recipe": "rloo", "learning_rate": 1e-3}, {}, "clipped_share"),
    ],
    ids=["dr-grpo", "gspo", "cispo", "rloo"],
)
def test_a_standard_recipe_equals_trls_off_policy_too(tiny_model, tmp_path, settings, options, acts):
    steps = check_against_trl(tiny_model, tmp_path, OFF_POLICY | settings, options)
    assert max(step.metrics[acts] for step in steps) > 0


def test_dapo_equals_trls_on_the_groups_that_it_keeps(tiny_model, tmp_path):
    settings = {"recipe": "dapo", "terms": [{"kind": "regex", "pattern": "[a-f]"}], "max_refills": 20, **OFF_POLICY}
    options = {"loss_type": "dapo", "epsilon_high": 0.28, "mask_truncated_completions": True}
    steps = check_against_trl(tiny_model, tmp_path, settings, options)
    for acting in ("clipped_share", "tied_share", "truncated_share"):
        assert max(step.metrics[acting] for step in steps) > 0


def check_against_trl(tiny_model, tmp_path, settings, options=None):
    folder = folders.prepare(
        tmp_path / "ours", tiny_model, **{"steps": 3, "prompts_per_step": 3, "samples_per_prompt": 4} | settings
    )
    model, ours = train_ours(folder)
    stock, theirs = replay_in_trl(folder, tmp_path / "stock", options or {})

    assert max(gradient.norm() for gradient in theirs) > 0.01
    for our_gradient, their_gradient in zip(ours, theirs, strict=True):
        assert (our_gradient - their_gradient).norm() <= 2e-4 * their_gradient.norm()
    logged = [entry for entry in stock.state.log_history if "loss" in entry]
    losses = [step.metrics["loss"] for step in folders.events(folder, StepDone)]
    assert losses == pytest.approx([entry["loss"] for entry in logged], abs=1e-5)
    is_on_policy = options is None and "updates_per_step" not in settings
    for our_weights, their_weights in zip(model.parameters(), stock.model.parameters(), strict=True):
        # Off-policy, Adam makes more of rounding in a gradient that is nearly 0.
        assert (our_weights - their_weights).abs().mean() < (1e-6 if is_on_policy else 1e-5)
    return folders.events(folder, StepDone)
