"""Samples on every rank at once, in smaller batches if memory runs out. The samples are those of one process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workers.engine.dealing import deal
from workers.engine.policy import Finishing, Sample, Sampler
from workers.engine.ranked_trainer import RankedTrainer
from workers.engine.shrinking_sampler import ShrinkingSampler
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


def shared_transformers(
    trainer: RankedTrainer, stop_ids: frozenset[int], between_tokens: Callable[[], None]
) -> Sampler:
    """The transformers sampler, on each rank's copy of a trainer's model."""
    model, autocast = trainer.inner_model, trainer.accelerator.autocast
    own = ShrinkingSampler(model, stop_ids, trainer.sizes, autocast, between_tokens, trainer.whole_weights)
    return SharedSampler(trainer, own)
