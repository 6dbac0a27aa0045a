"""`PipelineTrainer` with a teacher's distribution in place of advantages.

TRL's own distillation trainers mix by Jensen-Shannon, give student and teacher one temperature, have no sampled
estimators, and refuse vocabularies that are padded differently. All else that they offer, this one inherits.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl import GRPOConfig

from workers.distilling import RoutedBatch
from workers.engine.architectures import shareable_length
from workers.engine.divergences import Divergence, divergence
from workers.engine.packing import MicroBatch, pack
from workers.engine.trainer import PipelineTrainer, Steps
from workers.methods.objectives.distillation import Distillation
from workers.pipeline import Pipeline

TEACHER_KL = "teacher_kl"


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
        super().__init__(model, tokenizer, arguments, pipeline, steps)
        assert isinstance(pipeline.spec.objective, Distillation)
        self._objective = pipeline.spec.objective
        self._teachers = teachers
        self._vocabulary = max(tokenizer.get_vocab().values()) + 1
        self._rollouts_are_draws = not self._objective.greedy and pipeline.spec.temperature == 1
        shareable = min(self._limits.shareable_length, *map(shareable_length, teachers.values()))
        self._limits = replace(self._limits, shareable_length=shareable)

    def training_step(self, model: torch.nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        self._prepare_inputs(inputs)
        assert isinstance(self._batch, RoutedBatch)
        context = self._batch.context
        generator = torch.Generator().manual_seed(hash((context.seed, context.step)) % 2**32)
        model.train()
        total = torch.zeros((), device=self.args.device)
        measures: defaultdict[str, list[Tensor]] = defaultdict(list)
        for domain, lessons in self._batch.routed.items():
            teacher = self._teachers[self._objective.teacher_of(domain)]
            for micro_batch in pack(lessons, self._limits, self.accelerator.device):
                result = self._divergence(teacher, micro_batch, generator)
                loss = (micro_batch.by_rollout(result.loss_N) * micro_batch.weights_B1).sum()
                self.accelerator.backward(loss)
                total += loss.detach()
                measures["entropy"].append(result.entropy_N)
                measures[TEACHER_KL].append(result.kl_N)
                if domain is not None:
                    measures[f"{TEACHER_KL}/{domain}"].append(result.kl_N)
        for name, parts in measures.items():
            self._update_metrics[name].append(torch.cat(parts).mean().item())
        self._update_metrics["loss"].append(total.item())
        return total

    def _divergence(self, teacher: PreTrainedModel, micro_batch: MicroBatch, generator: torch.Generator) -> Divergence:
        with torch.no_grad():
            teacher_NV = self._logits(teacher, micro_batch)
        student_NV = self._logits(self.language_model, micro_batch)
        # Each model may pad its output layer past the tokenizer's last token.
        size = min(self._vocabulary, student_NV.shape[1], teacher_NV.shape[1])
        own_tokens_N = micro_batch.targets_N if self._rollouts_are_draws else None
        return divergence(self._objective, student_NV[:, :size], teacher_NV[:, :size], own_tokens_N, generator)

    def _logits(self, model: PreTrainedModel, micro_batch: MicroBatch) -> Tensor:
        """At each generated token's prefix. The model's own forward pass keeps any scaling or capping of logits."""

        def keep_predictors(_module: Any, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].flatten(0, 1)[micro_batch.predictors_N][None]

        # The student can sample one of its padding tokens, for which a teacher may have no embedding.
        inputs = {"input_ids": micro_batch.token_ids_RL.clamp(max=len(model.get_input_embeddings().weight) - 1)}
        if (mask := micro_batch.attention_mask(model.dtype)) is not None:
            inputs |= {"attention_mask": mask, "position_ids": micro_batch.positions_RL}
        with model.get_output_embeddings().register_forward_pre_hook(keep_predictors), self.accelerator.autocast():
            return model(**inputs, use_cache=False).logits[0]
