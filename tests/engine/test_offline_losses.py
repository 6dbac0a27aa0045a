"""Each offline loss through the real engine: against unmodified TRL, and against what it claims beside plain SFT."""

from contextlib import contextmanager
from itertools import count

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

from tests.support import folders
from tests.support.examples import example
from tests.support.tiny_judges import save_tiny_reward_model
from workers.events import StepDone

PAIRS = [("Count to three, please", "1, 2, 3", "No"), ("Hi", "Hello there", "Go away, now"), ("Why?", "So", "Eh")]
EXAMPLES = [example(prompt, chosen=chosen, rejected=rejected) for prompt, chosen, rejected in PAIRS]
RIGHT, WRONG = "Yes", "x"


def opening(prompt):
    return f"user:{prompt}<end>\nassistant:"


@contextmanager
def gradients():
    seen = []

    def note(optimiser, *_):
        trained = (weights for group in optimiser.param_groups for weights in group["params"])
        seen.append(torch.cat([weights.grad.flatten() for weights in trained]))

    with register_optimizer_step_pre_hook(note):
        yield seen


def ours(path, model, **settings):
    """Each step's metrics and gradient, with all the examples in every step."""
    settings = {"examples": EXAMPLES, "steps": 3, "prompts_per_step": 8, "max_grad_norm": 1e9} | settings
    with gradients() as seen:
        folder = folders.train(path, model, **settings)
    return [step.metrics for step in folders.events(folder, StepDone)], seen


def stock(trainer_class, config_class, model, rows, path, task="CAUSAL_LM", **settings):
    """TRL tokenises the text itself."""
    arguments = config_class(
        output_dir=str(path),
        **{"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "seed": 0, "max_steps": 3},
        **{"learning_rate": 1e-3, "lr_scheduler_type": "constant", "max_grad_norm": 1e9},
        **{"logging_steps": 1, "report_to": "none", "save_strategy": "no", "disable_tqdm": True},
        **settings,
    )
    trainer = trainer_class(
        model=str(model),
        args=arguments,
        train_dataset=Dataset.from_list(rows),
        processing_class=AutoTokenizer.from_pretrained(model, eos_token="<end>"),
        peft_config=task and LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type=task),
    )
    with gradients() as seen:
        trainer.train()
    return trainer.state.log_history[:-1], seen


def assert_agree(mine, theirs, names):
    (metrics, my_gradients), (logged, their_gradients) = mine, theirs
    for name, their_name in ({"loss": "loss", "grad_norm": "grad_norm"} | names).items():
        expected = [step[their_name] for step in logged]
        assert [step[name] for step in metrics] == pytest.approx(expected, rel=1e-3, abs=1e-4), name
    for gradient, expected in zip(my_gradients, their_gradients, strict=True):
        assert (gradient - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize(("recipe", "loss_type", "tokens"), [("sft", "nll", 2048), ("dft", "dft", 16)])
def test_sft_and_dft_equal_stock_trl(tiny_model, tmp_path, recipe, loss_type, tokens):
    rows = [{"prompt": opening(prompt), "completion": chosen} for prompt, chosen, _ in PAIRS]
    assert_agree(
        ours(tmp_path, tiny_model, recipe=recipe, micro_batch_tokens=tokens),
        stock(SFTTrainer, SFTConfig, tiny_model, rows, tmp_path, loss_type=loss_type),
        {"token_accuracy": "mean_token_accuracy"},
    )


@pytest.mark.parametrize(("tuning", "nll_weight", "tokens"), [("lora", 0, 2048), ("full", 0.7, 16)])
def test_dpo_equals_stock_trl(tiny_model, tmp_path, tuning, nll_weight, tokens):
    rows = [{"prompt": opening(prompt), "chosen": chosen, "rejected": rejected} for prompt, chosen, rejected in PAIRS]
    objective = {"beta": 0.2, "nll_weight": nll_weight}
    losses = {"beta": 0.2, "loss_type": ["sigmoid", "sft"], "loss_weights": [1, nll_weight]}
    assert_agree(
        ours(tmp_path, tiny_model, recipe="dpo", objective=objective, tuning=tuning, micro_batch_tokens=tokens),
        stock(DPOTrainer, DPOConfig, tiny_model, rows, tmp_path, "CAUSAL_LM" if tuning == "lora" else None, **losses),
        {"margin": "rewards/margins", "chosen_logprob": "logps/chosen", "rejected_logprob": "logps/rejected"},
    )


def test_the_reward_model_equals_stock_trl(tmp_path):
    model = save_tiny_reward_model(tmp_path / "classifier")
    rows = [
        {
            side: [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
            for side, reply in (("chosen", chosen), ("rejected", rejected))
        }
        for prompt, chosen, rejected in PAIRS
    ]
    assert_agree(
        ours(tmp_path, model, recipe="reward-model", evaluate=False, micro_batch_tokens=16),
        stock(RewardTrainer, RewardConfig, model, rows, tmp_path, "SEQ_CLS"),
        {"margin": "margin", "pair_accuracy": "accuracy"},
    )


def test_each_loss_weighs_the_gradients_of_sft_as_it_claims(tiny_model, tmp_path):
    numbers = count()

    def first_step(*examples, **settings):
        path = tmp_path / str(next(numbers))
        (metrics,), (gradient,) = ours(path, tiny_model, examples=examples, steps=1, **settings)
        return metrics["loss"], gradient

    # The wrong reply was cut off, so it is one token. The right one is three and its end of turn.
    right, wrong = example(completion=RIGHT, reward=1), example(completion=WRONG, reward=0, cut_off=True)
    (_, of_right), (wrong_nll, of_wrong) = first_step(right, recipe="sft"), first_step(wrong, recipe="sft")
    probability = torch.tensor(-wrong_nll).exp()
    expected = {
        "rft": of_right,
        "rift": (4 * of_right - 50 * probability * of_wrong) / 5,
        "offline-grpo": (0.6 * 4 * of_right - 0.4 * of_wrong) / 5,
    }
    for recipe, gradient in expected.items():
        objective = {"negative_reward": -50} if recipe == "rift" else {}
        torch.testing.assert_close(first_step(right, wrong, recipe=recipe, objective=objective)[1], gradient)
    weighted = first_step(example(completion=RIGHT, weight="0.5"), wrong, recipe="sft")[1]
    torch.testing.assert_close(weighted, (0.5 * 4 * of_right + of_wrong) / 5)


def test_the_kl_penalty_is_to_the_base_beneath_every_adapter(tiny_model, tmp_path):
    settings = {"recipe": "sft", "examples": [example("Hi", completion=RIGHT)], "learning_rate": 0.01}
    first = folders.train(tmp_path / "first", tiny_model, steps=2, checkpoint_every=1, kl_weight=2, **settings)
    adapter = first.checkpoint_path(1)
    (chained,), _ = ours(tmp_path / "second", adapter, steps=1, kl_weight=2, **settings)

    tokens = AutoTokenizer.from_pretrained(tiny_model)(opening("Hi") + RIGHT, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    base = torch.distributions.Categorical(logits=model(tokens).logits[0, -4:])
    tuned = torch.distributions.Categorical(logits=PeftModel.from_pretrained(model, adapter)(tokens).logits[0, -4:])
    kl = torch.distributions.kl_divergence(tuned, base).mean().item()
    assert kl > 0.01
    for metrics in (folders.events(first, StepDone)[1].metrics, chained):
        assert metrics["kl"] == pytest.approx(kl, rel=1e-3)
        assert metrics["loss"] == pytest.approx(metrics["nll"] + 2 * kl, rel=1e-3)
