"""Samples on every rank at once, in smaller batches if memory runs out. The samples are those of one process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workers.engine.dealing import deal
from workers.engine.policy import Finishing, Sample, Sampler
from workers.engine.ranked_trainer import RankedTrainer
from workers.engine.transformers_sampler import TransformersSampler
from workers.engine.vllm_sampler import VllmSampler
from workers.types import Request, seeded


@dataclass(frozen=True)
class _Order:
    requests: Sequence[Request]
    temperature: float
    seed: int
    finishing: Finishing | None = None  # Only the leader's has one.


class SharedSampler:
    def __init__(self, trainer: RankedTrainer, own: Sampler) -> None:
        self._trainer = trainer
        self._own = own
        trainer.ranks.offer(self._sample_share)

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        ranks = self._trainer.ranks
        first, *rest = deal(seeded(requests, seed), ranks.count)
        orders = [_Order(first, temperature, seed, finishing), *(_Order(hand, temperature, seed) for hand in rest)]
        samples = [sample for hand in ranks.ask(self._sample_share, orders) for sample in hand]
        self._trainer.sizes.agree()
        if finishing:
            for place in range(len(first), len(samples)):
                finishing(place, samples[place])
        return samples

    def _sample_share(self, order: _Order) -> list[Sample]:
        return self._own.sample(order.requests, order.temperature, order.seed, order.finishing)


class SharedVllm:
    """Every rank helps to send the weights. Then each samples from its own vLLM, or the leader from the server."""

    def __init__(self, trainer: RankedTrainer, own: VllmSampler) -> None:
        self._ranks = trainer.ranks
        self._own = own
        self._sampler: Sampler = own if own.is_shared else SharedSampler(trainer, own)
        self._ranks.offer(self._sync)

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        self._ranks.ask_all(self._sync, None)
        return self._sampler.sample(requests, temperature, seed, finishing)

    def _sync(self, _nothing: None) -> None:
        self._own.sync()


class ShrinkingSampler:
    """The transformers sampler, on a trainer's model."""

    def __init__(self, trainer: RankedTrainer, stop_ids: frozenset[int], between_tokens: Callable[[], None]) -> None:
        self._trainer = trainer
        self._stop_ids = stop_ids
        self._between_tokens = between_tokens
        self._by_size: dict[int, Sampler] = {}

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

            with self._trainer.whole_weights():
                if places:
                    rest = [requests[place] for place in places]
                    samples = self._sampler(batch_size).sample(rest, temperature, seed, keep)
                    done.update(zip(places, samples, strict=True))

        self._trainer.sizes.fit("sampling_batch", sample_the_rest)
        return [done[place] for place in range(len(requests))]

    def _sampler(self, batch_size: int) -> Sampler:
        if batch_size not in self._by_size:
            model, autocast = self._trainer.inner_model, self._trainer.accelerator.autocast
            sampler = TransformersSampler(model, self._stop_ids, batch_size, autocast, self._between_tokens)
            self._by_size = {batch_size: sampler}
        return self._by_size[batch_size]
