"""The transformers sampler, in smaller batches if memory runs out. The samples are the same."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from transformers import PreTrainedModel

from workers.engine.policy import Finishing, Sample
from workers.engine.sizes import Sizes
from workers.engine.transformers_sampler import TransformersSampler
from workers.types import Request, seeded


@dataclass(frozen=True)
class ShrinkingSampler:
    model: PreTrainedModel
    stop_ids: frozenset[int]
    sizes: Sizes
    autocast: Callable[[], AbstractContextManager[object]]
    between_tokens: Callable[[], None]
    whole_weights: Callable[[], AbstractContextManager[object]] = nullcontext

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        requests = seeded(requests, seed)
        done: dict[int, Sample] = {}

        def sample_the_rest(batch_size: int) -> None:
            places = [place for place in range(len(requests)) if place not in done]

            def keep(at: int, sample: Sample) -> None:
                done[places[at]] = sample
                if finishing:
                    finishing(places[at], sample)

            sampler = TransformersSampler(self.model, self.stop_ids, batch_size, self.autocast, self.between_tokens)
            with self.whole_weights():  # Even with nothing to sample, since ranks gather them together.
                samples = sampler.sample([requests[place] for place in places], temperature, seed, keep)
            done.update(zip(places, samples, strict=True))

        self.sizes.fit("sampling_batch", sample_the_rest)
        return [done[place] for place in range(len(requests))]
