"""The model as rollout strategies see it: a chat format in front of whichever sampler is in use."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from rewards.types import Message
from workers.engine.chat import Chat
from workers.failure import RunFailure
from workers.types import Request, Turn, takes_finishing


@dataclass(frozen=True)
class Sample:
    """Sampled tokens, with the stop token if one came, and their log-probabilities at the sampling temperature."""

    token_ids: list[int]
    logprobs: list[float]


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
    def __init__(self, chat: Chat, sampler: Sampler, context_length: int | None) -> None:
        self._chat = chat
        self._sampler = sampler
        self._context_length = context_length
        self.seconds_sampling = 0.0

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]:
        return self._chat.encode_prompt(messages)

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

    def _turn(self, sample: Sample) -> Turn:
        return Turn(
            sample.token_ids,
            self._chat.decode(sample.token_ids),
            by_policy=True,
            sampler_logprobs=sample.logprobs,
            ended=sample.token_ids[-1] in self._chat.stop_ids,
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
