"""`PipelineTrainer` with a teacher's distribution in place of advantages.

TRL's own distillation trainers mix by Jensen-Shannon, give student and teacher one temperature, have no sampled
estimators, and refuse vocabularies that are padded differently. All else that they offer, this one inherits.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl import GRPOConfig

from rewards.context import StepContext
from workers.distilling import RoutedBatch
from workers.engine.dealing import deal_lessons
from workers.engine.divergences import Divergence, divergence
from workers.engine.packing import Limits, MicroBatch
from workers.engine.portion import Portion, filler
from workers.engine.predicting import predicting_logits
from workers.engine.tally import Tally
from workers.engine.trainer import PipelineTrainer, Steps
from workers.methods.objectives.distillation import Distillation
from workers.pipeline import Batch, Lesson, Pipeline

TEACHER_KL = "teacher_kl"
# A domain, the number of its first rollout here among all of the step's, and its lessons.
_Hand = list[tuple[str | None, int, list[Lesson]]]


class DistillationTrainer(PipelineTrainer):
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        arguments: GRPOConfig,
        pipeline: Pipeline,
        steps: Steps,
        teachers: Mapping[str, PreTrainedModel],
    ) -> None:
        super().__init__(model, tokenizer, arguments, pipeline, steps, teachers)
        assert isinstance(pipeline.spec.objective, Distillation)
        self._objective = pipeline.spec.objective
        self._rollouts_are_draws = not self._objective.greedy and pipeline.spec.temperature == 1
        self._portions: list[tuple[str | None, int, Portion]] = []
        self.ranks.offer(self._take_routed)

    def _deal(self, batch: Batch) -> None:
        assert isinstance(batch, RoutedBatch)
        hands: list[_Hand] = [[] for _ in range(self.ranks.count)]
        first = 0
        for domain, lessons in batch.routed.items():
            for hand, own in zip(hands, deal_lessons(lessons, self.ranks.count), strict=True):
                hand.append((domain, first, own))
                first += sum(len(lesson.shares) for lesson in own)
        self.ranks.ask(self._take_routed, hands)

    def _take_routed(self, hand: _Hand) -> None:
        self._portions = [(domain, first, Portion(lessons)) for domain, first, lessons in hand]

    def _add_gradients(self, limits: Limits, context: StepContext) -> Tally:
        tally, device = Tally(), self.accelerator.device
        work = [
            (domain, [first + place for place in places], micro_batch)
            for domain, first, portion in self._portions
            for places, micro_batch in portion.packed(limits, device)
        ]
        fillers = self._fillers(len(work))
        for domain, numbers, micro_batch in work:
            teacher = self._teachers[self._objective.teacher_of(domain)]
            result = self._divergence(teacher, micro_batch, _uniforms(micro_batch, numbers, context))
            loss = (micro_batch.by_rollout(result.loss_N) * micro_batch.weights_B1).sum()
            self.accelerator.backward(loss)
            tally.loss += loss.item()
            tally.add("entropy", result.entropy_N.sum().item(), len(result.entropy_N))
            for name in (TEACHER_KL, *([] if domain is None else [f"{TEACHER_KL}/{domain}"])):
                tally.add(name, result.kl_N.sum().item(), len(result.kl_N))
        for _ in range(fillers):
            self.accelerator.backward(0 * self._logits(self.language_model, filler(limits, device)).sum())
        return tally

    def _divergence(self, teacher: PreTrainedModel, micro_batch: MicroBatch, uniforms_N2: Tensor) -> Divergence:
        with torch.no_grad():
            teacher_NV = self._logits(teacher, micro_batch)
        student_NV = self._logits(self.language_model, micro_batch)
        # Each model may pad its output layer past the tokenizer's last token.
        size = min(self._vocabulary, student_NV.shape[1], teacher_NV.shape[1])
        own_tokens_N = micro_batch.targets_N if self._rollouts_are_draws else None
        return divergence(self._objective, student_NV[:, :size], teacher_NV[:, :size], own_tokens_N, uniforms_N2)

    def _logits(self, model: PreTrainedModel, micro_batch: MicroBatch) -> Tensor:
        with self.accelerator.autocast():
            return predicting_logits(model, micro_batch)


def _uniforms(micro_batch: MicroBatch, numbers: list[int], context: StepContext) -> Tensor:
    """A rollout's own, so that a sampled estimator's draws do not depend on how the step is split up."""
    seeds = (hash((context.seed, context.step, number)) % 2**32 for number in numbers)
    lengths = zip(micro_batch.present_BT.sum(1).tolist(), seeds, strict=True)
    return torch.cat([torch.rand(length, 2, generator=torch.Generator().manual_seed(seed)) for length, seed in lengths])
