"""GRPO's update, on TRL's trainer.

TRL and transformers keep the optimiser loop, checkpoint files, the reference model and vLLM's weights. The pipeline
takes the place of their data loading, generation, scoring and loss.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl import GRPOConfig, GRPOTrainer

from rewards.context import StepContext
from workers.engine.architectures import shareable_length
from workers.engine.dealing import deal_lessons
from workers.engine.forward import score_tokens
from workers.engine.packing import Limits, MicroBatch, pack
from workers.engine.portion import Portion, filler
from workers.engine.ranked_trainer import RankedTrainer
from workers.engine.tally import Tally, metrics_of
from workers.engine.tuning import lora_config
from workers.pipeline import Batch, Lesson, Pipeline, Share, kl_estimate
from workers.types import Group, Tokens


class Steps(Protocol):
    """The trainer's caller, which supplies each step's batch and hears how the update went."""

    def begin_step(self, step: int) -> Batch: ...

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None: ...

    def heed_commands(self) -> None:
        """May raise, to end training. Call it only where no update is half done."""


class PipelineTrainer(RankedTrainer, GRPOTrainer):
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        arguments: GRPOConfig,
        pipeline: Pipeline,
        steps: Steps,
    ) -> None:
        spec = pipeline.spec
        self._pipeline = pipeline
        self._steps = steps
        self._limits = Limits(
            micro_batch_tokens=spec.micro_batch_tokens,
            shareable_length=shareable_length(model) if spec.share_prompts else 0,
            hidden_size=model.get_input_embeddings().weight.shape[1],
        )
        self._batch: Batch | None = None
        self._portion = Portion([])
        self._update_metrics: defaultdict[str, list[float]] = defaultdict(list)
        super().__init__(
            spec,
            model=model,
            processing_class=tokenizer,
            args=arguments,
            peft_config=lora_config(spec),
            # TRL insists on a dataset and a reward function. Neither is used.
            train_dataset=Dataset.from_dict({"prompt": [""]}),
            reward_funcs=lambda **_: [],
        )
        self.ranks.offer(self._take_lessons, self._learn, self._kl_of)
        if self.ref_model is not None:  # TRL loads it by name, which leaves out any adapters that were merged in.
            self.ref_model.load_state_dict(model.state_dict())

    @property
    def language_model(self) -> PreTrainedModel:
        return self.inner_model

    def measure_kl(self, groups: Sequence[Group]) -> float:
        """KL from the starting model over these groups' tokens, for a run with no KL penalty to chart."""
        lessons = [Lesson(group.prompt_ids, [Share(each, 1.0) for each in group.rollouts]) for group in groups]
        return metrics_of(self.ranks.ask(self._kl_of, deal_lessons(lessons, self.ranks.count)))["kl"]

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

    def get_train_dataloader(self) -> torch.utils.data.DataLoader[Any]:
        """A tick for each update. The curriculum draws the prompts."""
        return torch.utils.data.DataLoader(_Ticks(self.args.max_steps), batch_size=None)

    def _accumulate(self) -> float:
        """Sample at a step's first update; its later updates use the same lessons."""
        steps_done, update = divmod(self.state.global_step, self.spec.updates_per_step)
        if update == 0:
            self._batch = self._steps.begin_step(steps_done + 1)
            self._update_metrics.clear()
            self._deal(self._batch)
        metrics = metrics_of(self.ranks.ask_all(self._learn, steps_done + 1))
        self._note_update(metrics)
        return metrics["loss"]

    def _note_update(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._update_metrics[name].append(value)

    def _deal(self, batch: Batch) -> None:
        self.ranks.ask(self._take_lessons, deal_lessons(batch.lessons, self.ranks.count))

    def _take_lessons(self, lessons: list[Lesson]) -> None:
        self._portion = Portion(lessons)

    def _learn(self, step: int) -> Tally:
        context = self._batch.context if self._batch else StepContext(step, self.spec.seed)

        def learn(tokens: int) -> Tally:
            self.model.zero_grad()
            return self._add_gradients(replace(self._limits, micro_batch_tokens=tokens), context)

        self.model.train()
        with self._computing():
            return self.sizes.fit("micro_batch_tokens", learn)

    def _add_gradients(self, limits: Limits, context: StepContext) -> Tally:
        tally, packed = Tally(), self._portion.packed(limits, self.accelerator.device)
        fillers = self._fillers(len(packed))
        for _, micro_batch in packed:
            loss, metrics = self._micro_batch_loss(micro_batch, context)
            self.accelerator.backward(loss)
            tally.loss += loss.item()
            token_count = micro_batch.mask_BT.sum().item()
            for name, values_BT in metrics.items():
                tally.add(name, (values_BT.detach() * micro_batch.mask_BT).sum().item(), token_count)
        for _ in range(fillers):
            idle = filler(limits, self.accelerator.device)
            if self.beta and self.state.global_step % self.spec.updates_per_step == 0:  # The others keep theirs.
                self._reference_logprobs(idle)
            self.accelerator.backward(0 * self._forward(self.model, self.language_model, idle).log_probs.sum())
        return tally

    def _micro_batch_loss(self, micro_batch: MicroBatch, context: StepContext) -> tuple[Tensor, dict[str, Tensor]]:
        if self.beta and micro_batch.reference_logprobs_BT is None:
            micro_batch.reference_logprobs_BT = self._reference_logprobs(micro_batch)
        output = self._forward(self.model, self.language_model, micro_batch)
        logprobs_BT = micro_batch.by_rollout(output.log_probs)
        if micro_batch.old_logprobs_BT is None:
            micro_batch.old_logprobs_BT = logprobs_BT.detach()
        tokens = Tokens(
            logprobs_BT=logprobs_BT,
            old_logprobs_BT=micro_batch.old_logprobs_BT,
            sampler_logprobs_BT=micro_batch.sampler_logprobs_BT,
            reference_logprobs_BT=micro_batch.reference_logprobs_BT,
            entropy_BT=micro_batch.by_rollout(output.entropy),
            advantages_BT=micro_batch.advantages_BT,
            mask_BT=micro_batch.mask_BT,
        )
        result = self._pipeline.token_loss(tokens, context, separate_sampler=self.use_vllm)
        return (result.loss_BT * micro_batch.weights_B1).sum(), result.metrics

    @torch.no_grad()
    def _reference_logprobs(self, micro_batch: MicroBatch) -> Tensor:
        if self.ref_model is not None:
            return micro_batch.by_rollout(self._forward(self.ref_model, self.ref_model, micro_batch).log_probs)
        with self.model.disable_adapter():
            return micro_batch.by_rollout(self._forward(self.model, self.language_model, micro_batch).log_probs)

    def _forward(self, model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch) -> Any:
        with self.accelerator.autocast():
            # PEFT's wrapper calls `forward` directly, which would pass FSDP's hooks by.
            return score_tokens(inner if self.shards else model, inner, micro_batch, self.spec.temperature)

    def _shard(self) -> None:
        super()._shard()
        if self.use_vllm:  # TRL then gathers each weight as it sends it.
            self.vllm_generation._dist.fsdp_version = 2

    def _maybe_log_save_evaluate(self, *_arguments: Any, **_keywords: Any) -> None:
        """Runs after every update, and again as the loop ends. A step's last update hands over to the caller."""
        if self._batch is None or self.state.global_step % self._pipeline.spec.updates_per_step:
            return
        batch, self._batch, self._portion = self._batch, None, Portion([])
        metrics = {name: sum(values) / len(values) for name, values in self._update_metrics.items()}
        self._steps.end_step(batch, metrics)


class _Ticks(torch.utils.data.Dataset[dict[str, Any]]):
    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {}
