"""What credit and losses work on. Tensor names end in their shape: B rollouts, T completion tokens."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class TopTokens:
    """The sampler's K likeliest tokens at each place. Nothing here carries gradients."""

    is_sampled_BTK: Tensor
    sampler_logprobs_BTK: Tensor
    logprobs_BTK: Tensor  # The present weights', of the same tokens.
    vocabulary: int


@dataclass(frozen=True)
class Tokens:
    """One micro-batch, as credit and losses see it. Only `logprobs_BT`, entropy and KLs carry gradients."""

    logprobs_BT: Tensor
    old_logprobs_BT: Tensor  # The trainer's, before the step's first update.
    sampler_logprobs_BT: Tensor
    reference_logprobs_BT: Tensor | None
    entropy_BT: Tensor
    advantages_BT: Tensor
    mask_BT: Tensor  # 1 on the policy's own tokens.
    # KL(policy ‖ teacher) over the whole vocabulary, for each teacher that a method's `needs` names.
    teacher_kls_BT: dict[str, Tensor] = field(default_factory=dict)
    top: TopTokens | None = None  # Where a method's `needs` has a `top_k`.
    imitated_B1: Tensor | None = None


@dataclass(frozen=True)
class TokenLoss:
    """A loss before averaging. Each metric is per token too, and is charted as its mean."""

    loss_BT: Tensor
    metrics: dict[str, Tensor] = field(default_factory=dict)
    held_back_BT: Tensor | None = None  # True where a clip or a mask stopped the gradient.
    credit_BT: Tensor | None = None  # The pipeline adds it: each token's advantage, times its weight.
