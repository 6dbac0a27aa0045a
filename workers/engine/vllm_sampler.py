"""Samples from a vLLM engine that shares the trainer's GPU. TRL starts it and copies weights into it."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from trl.generation.vllm_generation import VLLMGeneration, empty_cache

from workers.engine.policy import Finishing, Sample
from workers.engine.sampler_choice import VLLM_HOTTEST
from workers.failure import RunFailure, diverged
from workers.types import Request, seeded

Finished = Generator[tuple[int, Sample], None, None]


class VllmSampler:
    """TRL's own `generate` takes one temperature a call and no seeds, and sleeps after each call. So it is not used."""

    is_shared = False  # Whether one vLLM samples for all ranks. If so, only rank 0 may call `sample`.

    def __init__(self, generation: VLLMGeneration, weights_version: Callable[[], int]) -> None:
        self._generation = generation
        self._weights_version = weights_version
        self._synced_version: int | None = None

    def sync(self) -> None:
        """Brings vLLM up to the trainer's weights, if it is behind or asleep.

        Sharded weights are gathered, so with several ranks all must call this before any calls `sample`.
        """
        if self._synced_version != self._weights_version():
            self._send_weights()
            self._synced_version = self._weights_version()

    def sleep(self) -> None:
        """Frees vLLM's memory, if the run asks for that. Its weights are discarded, and the next sync wakes it."""
        if self._generation.enable_sleep_mode and self._synced_version is not None:
            self._generation.llm.sleep(level=2)
            self._synced_version = None

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        self.sync()
        samples: dict[int, Sample] = {}
        with closing(self._as_they_finish(seeded(requests, seed), temperature)) as finished:
            for place, sample in finished:
                samples[place] = sample
                if finishing:
                    finishing(place, sample)
        return [samples[place] for place in range(len(requests))]

    def _send_weights(self) -> None:
        generation = self._generation
        generation.sync_weights()  # It wakes the weights' memory first. The cache comes last, to keep the peak low.
        if generation.enable_sleep_mode:
            empty_cache()
            generation.llm.wake_up(tags=["kv_cache"])

    def _as_they_finish(self, requests: Sequence[Request], temperature: float) -> Finished:
        from vllm.sampling_params import RequestOutputKind, SamplingParams  # type: ignore[import-not-found]

        llm = self._generation.llm
        engine = llm.llm_engine
        waiting = {str(next(llm.request_counter)): place for place in range(len(requests))}
        reading = {"detokenize": False, "output_kind": RequestOutputKind.FINAL_ONLY}
        try:
            for name, request in zip(waiting, requests, strict=True):
                settings = SamplingParams(**self._settings(request, temperature), logprobs=request.top_k, **reading)
                engine.add_request(name, {"prompt_token_ids": list(request.token_ids)}, settings)
            while engine.has_unfinished_requests():
                for output in engine.step():
                    if output.finished:
                        reply, place = output.outputs[0], waiting.pop(output.request_id)
                        told = [{token: each.logprob for token, each in of.items()} for of in reply.logprobs]
                        yield place, sample_from(reply.token_ids, told, requests[place].top_k)
        finally:
            if waiting:
                engine.abort_request(list(waiting))

    def _settings(self, request: Request, temperature: float) -> dict[str, Any]:
        if (temperature := request.temperature_or(temperature)) > VLLM_HOTTEST:
            reason = f"A sample asks for a temperature of {temperature:g}, and vLLM takes none over {VLLM_HOTTEST}."
            raise RunFailure(reason, "Clone the run with a lower one, or with the sampler set to transformers.")
        own = {"temperature": temperature, "max_tokens": request.max_new_tokens, "seed": request.seed}
        return {**self._generation.generation_kwargs, **own}


def sample_from(token_ids: Sequence[int], told: Sequence[Mapping[int, float | None]], top_k: int) -> Sample:
    """At each place vLLM tells of the likeliest tokens, and of the sampled one even if it is not among them."""
    sample = checked_sample(token_ids, [of[token] for token, of in zip(token_ids, told, strict=True)])
    for of in told if top_k else ():
        known = [(token, logprob) for token, logprob in of.items() if logprob is not None]
        sample.likeliest.append(sorted(known, key=lambda each: -each[1])[:top_k])
    return sample


def checked_sample(token_ids: Sequence[int], logprobs: Sequence[float | None]) -> Sample:
    numbers = [logprob for logprob in logprobs if logprob is not None and not math.isnan(logprob)]
    if len(numbers) < len(logprobs):
        raise diverged("The model's output")
    return Sample(list(token_ids), numbers)
