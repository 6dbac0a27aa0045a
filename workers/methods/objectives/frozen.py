"""Runs that use a model without changing it. Stages start them, so that they too queue for a device and can resume."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from workers.methods.objectives.slot import GRPO_ONLY, Objective

if TYPE_CHECKING:
    from workers.spec import RunSpec

_OF_TRAINING = frozenset(
    {"recipe", "steps", "tuning", "learning_rate", "schedule", "warmup_steps", "lora_rank", "lora_alpha"}
    | {"max_grad_norm", "eval_every", "checkpoint_every", "checkpoints_kept", "gradient_checkpointing"}
    | {"micro_batch_tokens", "share_prompts", "samples_per_prompt", "temperature", "keep_best", "report_to"}
    | {"layers", "quantisation", "devices", "parallelism", "sampler_devices"}
)


class OnePass(Objective):
    makes = "nothing"
    ignores = GRPO_ONLY | _OF_TRAINING

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        return math.ceil(example_count / spec.prompts_per_step)


class Sample(OnePass):
    """Writes replies to every training example, and scores them if the run has a reward."""

    title = "Sampling"
    engine = "workers.engine.frozen:SamplingAttempt"
    has_rollouts = True

    kind: Literal["sample"] = "sample"
    samples: int = Field(8, title="Samples per prompt", ge=1, le=4096)
    temperature: float = Field(1.0, title="Temperature", description="0 is greedy.", ge=0, le=5)
    top_temperature: float = Field(0.0, title="Rising to", description="Over a prompt's samples.", ge=0, le=5)

    def temperatures(self) -> list[float]:
        rise = max(self.top_temperature - self.temperature, 0) / max(self.samples - 1, 1)
        return [self.temperature + rise * position for position in range(self.samples)]


class Embed(OnePass):
    """Turns every training example's prompt into a unit vector."""

    title = "Embedding"
    engine = "workers.engine.frozen:EmbeddingAttempt"

    kind: Literal["embed"] = "embed"
    states: Literal["final", "penultimate", "sentence"] = Field(
        "final", title="Hidden states", description="A language model's layer, or a sentence embedder's output."
    )


class Evaluate(OnePass):
    """Scores one greedy answer to each held-out example."""

    title = "Held-out scoring"
    engine = "workers.engine.frozen:EvaluationAttempt"
    needs_reward = True

    kind: Literal["evaluate"] = "evaluate"

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        return 1
