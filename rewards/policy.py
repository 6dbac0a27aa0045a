"""The model being trained, as a reward or a curriculum may use it: for a second pass, or for its own judgement."""

from collections.abc import Sequence
from typing import Protocol

from rewards.types import Completion, Message

Conversation = Sequence[Message]

# In place of a model's name: the one that the run began with, without its adapters.
BASE = "<base>"


class Interruption(Exception):
    """The run is to end. Unlike a term's own failure, it passes through scoring."""


class NoWeights(Exception):
    """The policy can only write, so there are no log-probabilities."""


class PolicyView(Protocol):
    """Nothing that is asked of it is trained on."""

    def write(
        self, conversations: Sequence[Conversation], max_new_tokens: int, temperature: float = 0.0
    ) -> list[Completion]:
        """A reply to each, from the present weights. Temperature 0 is greedy."""

    def logprobs(
        self, replies: Sequence[tuple[Conversation, Completion]], *, untrained: bool = False
    ) -> list[list[float]]:
        """Of each sampled token of each reply, after that conversation, at temperature 1.

        With `untrained`, they come from the weights that the run began with.
        """

    def entropies(self, replies: Sequence[tuple[Conversation, Completion]]) -> list[list[float]]:
        """Of the present weights' whole distribution at each token of each reply, in nats."""

    def logprobs_under(self, model: str, replies: Sequence[tuple[Conversation, Completion]]) -> list[list[float]]:
        """The same, under `BASE` or a frozen model that is named in `Needs.teachers`. It is loaded on first use."""
