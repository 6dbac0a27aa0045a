"""The baseline: an unmodified GRPOTrainer on the workload in a RUN.toml. Prints the seconds of each step."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Example
from workers.run_file import RunFile


class StepTimer(TrainerCallback):
    def __init__(self) -> None:
        self.seconds: list[float] = []
        self._started = 0.0

    def on_step_begin(self, *_arguments: Any, **_keywords: Any) -> None:
        self._started = time.perf_counter()

    def on_step_end(self, *_arguments: Any, **_keywords: Any) -> None:
        self.seconds.append(time.perf_counter() - self._started)


def train(path: Path, accumulation: int = 1) -> list[float]:
    """With accumulation, a step is still sampled as one batch, and is learnt from in so many parts."""
    file = RunFile.from_toml(path.read_bytes())
    spec = file.spec
    reward = RewardSpec.from_toml((path.parent / str(file.inputs.reward)).read_bytes())
    rows = [json.loads(line) for line in (path.parent / file.inputs.dataset).read_text().splitlines()]

    def score(completions: list[list[dict[str, str]]], reference: list[str], **_columns: Any) -> list[float | None]:
        groups = [
            CompletionGroup(Example(prompt=(), reference=expected), [Completion(messages[0]["content"])])
            for messages, expected in zip(completions, reference, strict=True)
        ]
        return [results[0].value for results in score_groups(reward, groups)]

    timer, bfloat16 = StepTimer(), spec.precision == "bfloat16"
    adapter = LoraConfig(r=spec.lora_rank, lora_alpha=spec.lora_alpha, target_modules="all-linear")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = GRPOConfig(
            output_dir=scratch,
            use_cpu=True,
            # TRL turns both on by default, and both slow most CPUs down.
            bf16=bfloat16,
            gradient_checkpointing=False,
            model_init_kwargs={"dtype": "bfloat16" if bfloat16 else "float32"},
            per_device_train_batch_size=spec.prompts_per_step * spec.samples_per_prompt // accumulation,
            gradient_accumulation_steps=accumulation,
            beta=spec.kl_weight,
            num_generations=spec.samples_per_prompt,
            max_completion_length=spec.max_new_tokens,
            max_steps=spec.steps,
            learning_rate=spec.learning_rate,
            lr_scheduler_type="constant",
            seed=spec.seed,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        GRPOTrainer(
            model=spec.model,
            args=arguments,
            reward_funcs=score,
            train_dataset=Dataset.from_list([row | {"prompt": _messages(row["prompt"])} for row in rows]),
            peft_config=adapter if spec.tuning == "lora" else None,
            callbacks=[timer],
        ).train()
    return timer.seconds


def _messages(prompt: str | list[dict[str, str]]) -> list[dict[str, str]]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


if __name__ == "__main__":
    print(json.dumps({"step_seconds": train(Path(sys.argv[1]), *map(int, sys.argv[2:]))}))
