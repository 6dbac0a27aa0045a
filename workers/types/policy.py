"""The model being trained, as methods see it, and what they ask of it."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, runtime_checkable

from rewards.types import Message
from workers.types.rollouts import Prompt, Turn


@dataclass(frozen=True)
class Sampling:
    samples_per_prompt: int
    max_new_tokens: int
    temperature: float  # 0 is greedy.

    def tokens_for(self, prompt: Prompt) -> int:
        return min(prompt.max_new_tokens or self.max_new_tokens, self.max_new_tokens)


@dataclass(frozen=True)
class Request:
    """Tokens to continue, and by how many at most."""

    token_ids: Sequence[int]
    max_new_tokens: int
    temperature: float | None = None  # Where set, it takes the place of the batch's.
    seed: int | None = None  # Where set, it takes the place of the one that its place in the batch gives it.
    top_k: int = 0  # How many of the likeliest tokens to report at each place.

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


# A prompt's tokens, and a reply's.
Continuation = tuple[Sequence[int], Sequence[int]]


@runtime_checkable
class ScoringPolicy(Protocol):
    """A policy whose weights are at hand."""

    def logprobs(self, replies: Sequence[Continuation], *, untrained: bool = False) -> list[list[float]]:
        """Of each reply's tokens, at temperature 1: under the present weights, or those that the run began with."""


@dataclass(frozen=True)
class Reading:
    """Numbers to take from a pass over replies.

    `entropy` has one for each token, at temperature 1. The others are of the place that predicts the last token:
    `state` is the last layer's output, and `layer_logits` that token's logit, read from each of the last `layers`.
    """

    kind: Literal["entropy", "state", "layer_logits"]
    layers: int = 1


class OpenPolicy(Policy, ScoringPolicy, Protocol):
    """All that a run's own policy offers its methods."""

    @property
    def end_of_turn(self) -> int: ...

    def encode_reply(self, prompt_ids: Sequence[int], text: str) -> list[int]: ...

    def decode(self, token_ids: Sequence[int]) -> str: ...

    def token_ends(self, token_ids: Sequence[int]) -> list[int]:
        """Where in the decoded text each token ends."""

    def read(self, replies: Sequence[Continuation], reading: Reading) -> list[list[float]]: ...


def takes_finishing(method: Callable[..., object]) -> bool:
    """A policy's `generate`, or a sampler's `sample`, need not."""
    return "finishing" in inspect.signature(method).parameters
