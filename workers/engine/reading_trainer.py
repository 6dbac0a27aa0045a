"""The passes that only read a model in training, shared among its ranks: log-probabilities, KL and readings."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.engine.dealing import deal, deal_lessons
from workers.engine.forward import score_tokens
from workers.engine.packing import Limits, MicroBatch, pack
from workers.engine.portion import Portion, filler
from workers.engine.ranked_trainer import RankedTrainer
from workers.engine.readings import rows_of, take_reading
from workers.engine.reply_logprobs import distributions
from workers.engine.tally import Tally, metrics_of
from workers.lessons import Lesson, Share
from workers.token_loss import kl_estimate
from workers.types import Continuation, Group, Reading


class ReadingTrainer(RankedTrainer):
    _limits: Limits
    ref_model: PreTrainedModel | None  # TRL's, where it keeps one.

    @property
    def language_model(self) -> PreTrainedModel:
        return self.inner_model

    def measure_kl(self, groups: Sequence[Group]) -> float:
        """KL from the starting model over these groups' tokens, for a run with no KL penalty to chart."""
        lessons = [Lesson(group.prompt_ids, [Share(each, 1.0) for each in group.rollouts]) for group in groups]
        return metrics_of(self.ranks.ask(self._kl_of, deal_lessons(lessons, self.ranks.count))).get("kl", math.nan)

    def _kl_of(self, lessons: list[Lesson]) -> Tally:
        def measure(tokens: int) -> Tally:
            tally, limits = Tally(), replace(self._limits, micro_batch_tokens=tokens)
            micro_batches = pack(lessons, limits, self.accelerator.device)
            fillers = self._fillers(len(micro_batches))
            for micro_batch in micro_batches:
                # The sampler's log-probabilities are the policy's, which saves a second forward pass.
                kl_BT = kl_estimate(micro_batch.sampler_logprobs_BT, self._reference_logprobs(micro_batch))
                tally.add("kl", (kl_BT * micro_batch.mask_BT).sum().item(), micro_batch.mask_BT.sum().item())
            for _ in range(fillers):
                self._reference_logprobs(filler(limits, self.accelerator.device))
            return tally

        with self._computing():
            return self.sizes.fit("micro_batch_tokens", measure)

    def logprobs(self, replies: Sequence[Continuation], *, untrained: bool = False) -> list[list[float]]:
        if untrained and self.spec.tuning != "lora" and self.ref_model is None:
            raise ValueError(
                "Full fine-tuning keeps the starting weights only with a KL penalty. Add one, or use LoRA."
            )
        hands = [(hand, untrained) for hand in deal(replies, self.ranks.count)]
        return [logprobs for hand in self.ranks.ask(self._logprobs_of, hands) for logprobs in hand]

    def read(self, replies: Sequence[Continuation], reading: Reading) -> list[list[float]]:
        hands = [(hand, reading) for hand in deal(replies, self.ranks.count)]
        return [numbers for hand in self.ranks.ask(self._readings_of, hands) for numbers in hand]

    def _logprobs_of(self, hand: tuple[list[Continuation], bool]) -> list[list[float]]:
        replies, untrained = hand

        def score(micro_batch: MicroBatch) -> list[list[float]]:
            if not untrained:
                return rows_of(self._untempered(self.model, self.language_model, micro_batch), micro_batch)
            with self._starting_weights() as (model, inner):
                return rows_of(self._untempered(model, inner, micro_batch), micro_batch)

        return self._pass_over(replies, score)

    def _readings_of(self, hand: tuple[list[Continuation], Reading]) -> list[list[float]]:
        replies, reading = hand
        with self.accelerator.autocast():
            return self._pass_over(replies, lambda micro_batch: take_reading(self.language_model, micro_batch, reading))

    @torch.no_grad()
    def _pass_over(
        self, replies: Sequence[Continuation], numbers_of: Callable[[MicroBatch], list[list[float]]]
    ) -> list[list[float]]:
        portion, device = Portion.of_replies(replies), self.accelerator.device

        def measure(tokens: int) -> list[list[float]]:
            limits, found = replace(self._limits, micro_batch_tokens=tokens), dict[int, list[float]]()
            packed = portion.packed(limits, device)
            fillers = self._fillers(len(packed))
            for places, micro_batch in packed:
                found.update(zip(places, numbers_of(micro_batch), strict=True))
            for _ in range(fillers):
                numbers_of(filler(limits, device))
            return [found[place] for place in range(len(replies))]

        with self._computing():
            return self.sizes.fit("micro_batch_tokens", measure)

    @torch.no_grad()
    def _reference_logprobs(self, micro_batch: MicroBatch) -> Tensor:
        with self._starting_weights() as (model, inner):
            return micro_batch.by_rollout(self._forward(model, inner, micro_batch).log_probs)

    @contextmanager
    def _starting_weights(self) -> Iterator[tuple[torch.nn.Module, PreTrainedModel]]:
        if self.ref_model is not None:
            yield self.ref_model, self.ref_model
        else:
            with self.model.disable_adapter():
                yield self.model, self.language_model

    def _forward(self, model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch) -> Any:
        with self.accelerator.autocast():
            # PEFT's wrapper calls `forward` directly, which would pass FSDP's hooks by.
            return score_tokens(inner if self.shards else model, inner, micro_batch, self.spec.temperature)

    def _untempered(self, model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch) -> Tensor:
        if self.spec.temperature == 1:
            return micro_batch.by_rollout(self._forward(model, inner, micro_batch).log_probs)
        with self.accelerator.autocast():  # TRL's output layer has the run's temperature built in.
            logprobs_NV = distributions(inner, micro_batch)
        return micro_batch.by_rollout(logprobs_NV.gather(1, micro_batch.targets_N[:, None])[:, 0])
