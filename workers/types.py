"""The vocabulary of training. Tensor names end in their shape: B rollouts, T completion tokens."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from rewards.types import Completion, Example, Message, RewardResult

if TYPE_CHECKING:
    from torch import Tensor

# Rewards nearer than this differ only by rounding.
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Prompt:
    """An example drawn for a step, with its position in the dataset."""

    index: int
    example: Example


@dataclass
class Turn:
    """A stretch of a transcript, kept as the very tokens that were sampled or inserted."""

    token_ids: list[int]
    text: str
    by_policy: bool
    sampler_logprobs: list[float]
    ended: bool = True
    advantage: float | None = None  # Where set, it takes the place of the rollout's.


@dataclass
class Rollout:
    turns: list[Turn] = field(default_factory=list)
    truncated: bool = False
    result: RewardResult | None = None
    advantage: float = 0.0
    excluded: str = ""  # Why a filter took it out of the loss.
    hidden_score: float | None = None  # Set only once every method has had its turn.
    weight_version: int | None = None  # How many steps had trained the weights that wrote it.

    @property
    def reward(self) -> float | None:
        return self.result.value if self.result else None

    @property
    def trainable(self) -> bool:
        return self.reward is not None and not self.excluded

    @property
    def token_ids(self) -> list[int]:
        return [token for turn in self.turns for token in turn.token_ids]

    @property
    def policy_token_count(self) -> int:
        return sum(len(turn.token_ids) for turn in self.turns if turn.by_policy)

    @property
    def token_advantages(self) -> list[float]:
        return [
            self.advantage if turn.advantage is None else turn.advantage for turn in self.turns for _ in turn.token_ids
        ]

    @property
    def completion(self) -> Completion:
        """The policy's last turn, which is what rewards read."""
        text = next(turn.text for turn in reversed(self.turns) if turn.by_policy)
        return Completion(text, self.policy_token_count, self.truncated)


@dataclass
class Group:
    """The rollouts of one prompt."""

    prompt: Prompt
    prompt_ids: list[int]
    rollouts: list[Rollout]

    @property
    def rewards(self) -> list[float]:
        """The rewards of the rollouts that were scored."""
        return [rollout.reward for rollout in self.rollouts if rollout.reward is not None]

    @property
    def tied(self) -> bool:
        """Whether no rollout beat another, which leaves nothing to learn from."""
        rewards = self.rewards
        return len(rewards) < 2 or max(rewards) - min(rewards) <= TIE_TOLERANCE


@dataclass(frozen=True)
class Sampling:
    samples_per_prompt: int
    max_new_tokens: int
    temperature: float  # 0 is greedy.


@dataclass(frozen=True)
class Request:
    """Tokens to continue, and by how many at most."""

    token_ids: Sequence[int]
    max_new_tokens: int
    temperature: float | None = None  # Where set, it takes the place of the batch's.
    seed: int | None = None  # Where set, it takes the place of the one that its place in the batch gives it.

    def temperature_or(self, of_batch: float) -> float:
        return of_batch if self.temperature is None else self.temperature


def seeded(requests: Sequence[Request], seed: int) -> list[Request]:
    """Each with a seed of its own, so that what it samples does not depend on how the requests are split up."""
    draws = random.Random(seed)
    seeds = [draws.getrandbits(32) for _ in requests]
    return [one if one.seed is not None else replace(one, seed=own) for one, own in zip(requests, seeds, strict=True)]


class Policy(Protocol):
    """The model being trained, as rollout strategies see it."""

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]: ...

    def observe(self, messages: Sequence[Message]) -> Turn:
        """An environment's messages as the turn that follows one of the policy's."""

    def generate(self, requests: Sequence[Request], temperature: float, seed: int) -> list[Turn]:
        """It may also take `finishing`, to tell of each turn, by its place, as soon as it is whole."""


def takes_finishing(method: Callable[..., object]) -> bool:
    """A policy's `generate`, or a sampler's `sample`, need not."""
    return "finishing" in inspect.signature(method).parameters


@dataclass(frozen=True)
class Tokens:
    """One micro-batch, as credit and losses see it. Only `logprobs_BT` and `entropy_BT` carry gradients."""

    logprobs_BT: Tensor
    old_logprobs_BT: Tensor  # The trainer's, before the step's first update.
    sampler_logprobs_BT: Tensor
    reference_logprobs_BT: Tensor | None
    entropy_BT: Tensor
    advantages_BT: Tensor
    mask_BT: Tensor  # 1 on the policy's own tokens.


@dataclass(frozen=True)
class TokenLoss:
    """A loss before averaging. Each metric is per token too, and is charted as its mean."""

    loss_BT: Tensor
    metrics: dict[str, Tensor] = field(default_factory=dict)
