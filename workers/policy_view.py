"""Lends the policy to rewards and curricula."""

import random
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from rewards.policy import Conversation, NoWeights
from rewards.types import Completion
from workers.types import Continuation, Policy, Reading, Request, ScoringPolicy


@runtime_checkable
class _ComparingPolicy(Protocol):
    def logprobs_under(self, model: str, replies: Sequence[Continuation]) -> list[list[float]]: ...


@runtime_checkable
class ReadingPolicy(Protocol):
    def read(self, replies: Sequence[Continuation], reading: Reading) -> list[list[float]]: ...


class LentPolicy:
    def __init__(self, policy: Policy, draws: random.Random) -> None:
        self._policy = policy
        self._draws = draws

    def write(
        self, conversations: Sequence[Conversation], max_new_tokens: int, temperature: float = 0.0
    ) -> list[Completion]:
        requests = [Request(self._policy.encode_prompt(messages), max_new_tokens) for messages in conversations]
        turns = self._policy.generate(requests, temperature, self._draws.getrandbits(32)) if requests else []
        return [Completion(turn.text, len(turn.token_ids), not turn.ended, turn.token_ids) for turn in turns]

    def logprobs(
        self, replies: Sequence[tuple[Conversation, Completion]], *, untrained: bool = False
    ) -> list[list[float]]:
        if not isinstance(self._policy, ScoringPolicy):
            raise NoWeights("The model gives no log-probabilities here.")
        return self._policy.logprobs(self._encoded(replies), untrained=untrained) if replies else []

    def entropies(self, replies: Sequence[tuple[Conversation, Completion]]) -> list[list[float]]:
        if not isinstance(self._policy, ReadingPolicy):
            raise NoWeights("The model gives no entropies here.")
        return self._policy.read(self._encoded(replies), Reading("entropy"))

    def logprobs_under(self, model: str, replies: Sequence[tuple[Conversation, Completion]]) -> list[list[float]]:
        if not isinstance(self._policy, _ComparingPolicy):
            raise NoWeights("No other model can be loaded here.")
        return self._policy.logprobs_under(model, self._encoded(replies)) if replies else []

    def _encoded(self, replies: Sequence[tuple[Conversation, Completion]]) -> list[Continuation]:
        return [(self._policy.encode_prompt(messages), reply.token_ids) for messages, reply in replies]
