"""What the objectives that learn from stored replies have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from rewards.registry import Needs
from workers.methods.objectives.slot import GRPO_ONLY, Objective
from workers.rows import CHOSEN, OPENAI_NAMES, REJECTED, REPLY_COLUMNS, REWARD

if TYPE_CHECKING:
    from torch import Tensor

    from workers.spec import RunSpec

# Training samples nothing, and held-out answers are greedy and come from the transformers sampler.
_OF_SAMPLING = frozenset(
    {"samples_per_prompt", "temperature", "groups_kept", "max_unscored_share", "audit_window"}
    | {"sampler", "sampler_devices", "vllm_memory_share", "vllm_sleep"}
)


class Offline(Objective):
    ignores = GRPO_ONLY | _OF_SAMPLING

    epochs: float = Field(
        0.0, title="Epochs", description="Passes over the examples. 0 uses the run's steps.", ge=0, le=10_000
    )

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        if not self.epochs:
            return spec.steps
        # Rounded first, since 1.1 times 50 is a little over 55 in floating point.
        return max(math.ceil(round(self.epochs * math.ceil(example_count / spec.prompts_per_step), 6)), 1)


class Imitation(Offline):
    """A loss for each reply. A step adds them up and divides by its count of reply tokens, as TRL's SFT does.

    Use the tensors' own methods rather than importing torch: the web process loads these classes for their forms.
    """

    engine = "workers.engine.imitation:ImitationAttempt"
    ignores = (Offline.ignores - {"kl_weight"}) | {"share_prompts"}
    reads_rewards: ClassVar[bool] = False

    def needs(self) -> Needs:
        return Needs(columns=frozenset({REWARD} if self.reads_rewards else ()), one_of=REPLY_COLUMNS)

    def coefficients(self, rewards: Sequence[float]) -> list[float]:
        """One for each reply to a prompt, if it reads rewards. A reply that is given 0 is left out."""
        return [1.0] * len(rewards)

    def reply_loss(self, logprobs_BT: Tensor, mask_BT: Tensor, coefficients_B: Tensor) -> Tensor:
        return -coefficients_B * (logprobs_BT * mask_BT).sum(-1)


class Preference(Offline):
    def needs(self) -> Needs:
        return Needs(columns=frozenset({CHOSEN, REJECTED}), aliases=tuple(OPENAI_NAMES.items()))

    def measure_margins(self, margins_B: Tensor, pairs: int) -> dict[str, Tensor]:
        """These margins' share of the loss and metrics of a step of so many pairs."""
        losses_B = (-margins_B).logaddexp(margins_B.new_zeros(()))  # A log-sigmoid that cannot overflow.
        return {
            "loss": losses_B.sum() / pairs,
            "pair_accuracy": (margins_B > 0).sum() / pairs,
            "margin": margins_B.sum() / pairs,
        }
