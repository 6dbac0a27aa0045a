"""The model as rollout strategies see it: a chat format in front of whichever sampler is in use."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from rewards.policy import NoWeights
from rewards.types import Message
from workers.engine.chat import Chat
from workers.failure import RunFailure
from workers.policy_view import ReadingPolicy
from workers.types import Continuation, Likeliest, Reading, Request, ScoringPolicy, Turn, takes_finishing


@dataclass(frozen=True)
class Sample:
    """Sampled tokens, with the stop token if one came, and their log-probabilities at the sampling temperature."""

    token_ids: list[int]
    logprobs: list[float]
    likeliest: list[Likeliest] = field(default_factory=list)  # Where the request asked for them.


# Hears of a request, by its place, as soon as its sample is whole.
Finishing = Callable[[int, Sample], None]


class Sampler(Protocol):
    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        """A continuation of each request, in order, from the trainer's current weights. Temperature 0 is greedy.

        `finishing` is called on the caller's thread, at most once a request. A sampler may leave some or all untold.
        """


class ModelPolicy:
    def __init__(
        self,
        chat: Chat,
        sampler: Sampler,
        context_length: int | None,
        scorer: ScoringPolicy | None = None,
        frozen: Callable[[str], ScoringPolicy] | None = None,
        start: str = "",
        top_k: int = 0,
    ) -> None:
        """`frozen` gives another model by its name. `start` names the starting weights, if `scorer` has lost them."""
        self._frozen = frozen
        self._start = start
        self._top_k = top_k
        self._scorer = scorer
        self._chat = chat
        self._sampler = sampler
        self._context_length = context_length
        self.seconds_sampling = 0.0

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]:
        return self._chat.encode_prompt(messages)

    @property
    def end_of_turn(self) -> int:
        return self._chat.end_of_turn

    def encode_reply(self, prompt_ids: Sequence[int], text: str) -> list[int]:
        return self._chat.encode_reply(prompt_ids, text)

    def decode(self, token_ids: Sequence[int]) -> str:
        return self._chat.decode(token_ids)

    def token_ends(self, token_ids: Sequence[int]) -> list[int]:
        return self._chat.token_ends(token_ids)

    def observe(self, messages: Sequence[Message]) -> Turn:
        token_ids = self._chat.encode_observation(messages)
        text = "\n\n".join(message.content for message in messages)
        return Turn(token_ids, text, by_policy=False, sampler_logprobs=[0.0] * len(token_ids))

    def generate(
        self,
        requests: Sequence[Request],
        temperature: float,
        seed: int,
        finishing: Callable[[int, Turn], None] | None = None,
    ) -> list[Turn]:
        for request in requests:
            check_fits("A prompt", len(request.token_ids), request.max_new_tokens, self._context_length)
        if self._top_k and temperature:
            requests = [replace(request, top_k=self._top_k) for request in requests]
        told: dict[int, Turn] = {}

        def tell(place: int, sample: Sample) -> None:
            assert finishing
            told[place] = self._turn(sample)
            finishing(place, told[place])

        started = time.perf_counter()
        if finishing and takes_finishing(self._sampler.sample):
            samples = self._sampler.sample(requests, temperature, seed, finishing=tell)
        else:
            samples = self._sampler.sample(requests, temperature, seed)
        self.seconds_sampling += time.perf_counter() - started
        return [told.get(place) or self._turn(sample) for place, sample in enumerate(samples)]

    def logprobs(self, replies: Sequence[Continuation], *, untrained: bool = False) -> list[list[float]]:
        if untrained and self._start:
            return self.logprobs_under(self._start, replies)
        if self._scorer is None:
            raise NoWeights("The model gives no log-probabilities here.")
        for prompt_ids, reply_ids in replies:
            check_fits("A prompt", len(prompt_ids), len(reply_ids), self._context_length)
        return self._scorer.logprobs(replies, untrained=untrained)

    def read(self, replies: Sequence[Continuation], reading: Reading) -> list[list[float]]:
        if not isinstance(self._scorer, ReadingPolicy):
            raise NoWeights("The model cannot be looked into here.")
        return self._scorer.read(replies, reading) if replies else []

    def logprobs_under(self, model: str, replies: Sequence[Continuation]) -> list[list[float]]:
        if self._frozen is None:
            raise NoWeights("No other model can be loaded here.")
        return self._frozen(model).logprobs(replies)

    def _turn(self, sample: Sample) -> Turn:
        return Turn(
            sample.token_ids,
            self._chat.decode(sample.token_ids),
            by_policy=True,
            sampler_logprobs=sample.logprobs,
            ended=sample.token_ids[-1] in self._chat.stop_ids,
            likeliest=sample.likeliest or None,
        )


def check_fits(prompt: str, prompt_tokens: int, max_new_tokens: int, context_length: int | None) -> None:
    if context_length is None or prompt_tokens + max_new_tokens <= context_length:
        return
    room = context_length - prompt_tokens
    first_choice = f"“Max new tokens” at {room:,} or less" if room > 0 else "shorter prompts"
    raise RunFailure(
        f"{prompt} has {prompt_tokens:,} tokens. With {max_new_tokens:,} new tokens it does not fit the model's "
        f"context of {context_length:,}.",
        f"Clone the run with {first_choice}, with “Skip prompts that are too long”, or with another model.",
    )
