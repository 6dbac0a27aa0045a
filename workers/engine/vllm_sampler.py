"""Samples from a vLLM engine that shares the trainer's GPU. TRL starts it and copies weights into it."""

from collections.abc import Callable, Sequence

from transformers import set_seed
from trl.generation.vllm_generation import VLLMGeneration

from workers.engine.policy import Finishing, Sample
from workers.failure import diverged
from workers.types import Request


class VllmSampler:
    def __init__(self, generation: VLLMGeneration, weights_version: Callable[[], int]) -> None:
        self._generation = generation
        self._weights_version = weights_version
        self._synced_version: int | None = None

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        if self._synced_version != self._weights_version():
            self._generation.sync_weights()
            self._synced_version = self._weights_version()

        set_seed(seed)
        # TRL's sampler takes one temperature a call.
        places: dict[float, list[int]] = {}
        for at, request in enumerate(requests):
            places.setdefault(request.temperature_or(temperature), []).append(at)
        samples: dict[int, Sample] = {}
        for each, chosen in places.items():
            samples.update(zip(chosen, self._sample_at([requests[at] for at in chosen], each), strict=True))
        return [samples[at] for at in range(len(requests))]

    def _sample_at(self, requests: Sequence[Request], temperature: float) -> list[Sample]:
        generation = self._generation
        generation.temperature = temperature
        generation.max_completion_length = max(request.max_new_tokens for request in requests)
        prompts = [list(request.token_ids) for request in requests]
        _, completions, logprobs, _, _ = generation.generate(prompts, images=None, num_generations=1)
        # TRL gives None where vLLM's log-probability was NaN.
        if any(candidates[0] is None for token_logprobs in logprobs for candidates in token_logprobs):
            raise diverged("The model's output")
        return [
            Sample(
                list(token_ids[: request.max_new_tokens]),
                [candidates[0] for candidates in token_logprobs[: request.max_new_tokens]],
            )
            for request, token_ids, token_logprobs in zip(requests, completions, logprobs, strict=True)
        ]
