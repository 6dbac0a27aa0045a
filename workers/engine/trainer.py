"""GRPO's update, on TRL's trainer.

TRL and transformers keep the optimiser loop, checkpoint files, the reference model and vLLM's weights. The pipeline
takes the place of their data loading, generation, scoring and loss.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

import torch
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl import GRPOConfig, GRPOTrainer

from rewards.context import StepContext
from workers.engine.dealing import deal_lessons
from workers.engine.packing import Limits, MicroBatch
from workers.engine.portion import Portion, filler
from workers.engine.reading_trainer import ReadingTrainer
from workers.engine.readings import updates_of
from workers.engine.tally import Tally, metrics_of
from workers.engine.teacher_pass import TaughtScores, score_with_teachers
from workers.engine.tuning import lora_config
from workers.pipeline import Batch, Lesson, Pipeline
from workers.types import Rollout, Tokens


class Steps(Protocol):
    """The trainer's caller, which supplies each step's batch and hears how the update went."""

    def begin_step(self, step: int) -> Batch: ...

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None: ...

    def heed_commands(self) -> None:
        """May raise, to end training. Call it only where no update is half done."""


class PipelineTrainer(ReadingTrainer, GRPOTrainer):
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        arguments: GRPOConfig,
        pipeline: Pipeline,
        steps: Steps,
        teachers: Mapping[str, PreTrainedModel] | None = None,
    ) -> None:
        spec = pipeline.spec
        self._teachers = teachers or {}
        self._vocabulary = max(tokenizer.get_vocab().values()) + 1 if teachers else 0
        self._needs_top_tokens = bool(spec.top_k)
        self._pipeline = pipeline
        self._steps = steps
        self._limits = Limits.of(spec, model, *self._teachers.values())
        self._batch: Batch | None = None
        self._portion = Portion([])
        self._dealt: list[list[Rollout]] = []  # By rank.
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
        self.ranks.offer(self._take_lessons, self._learn, self._kl_of, self._logprobs_of, self._readings_of)
        if self.ref_model is not None:  # TRL loads it by name, which leaves out any adapters that were merged in.
            self.ref_model.load_state_dict(model.state_dict())

    @property
    def weights_version(self) -> int:
        """A sampler with weights of its own takes new ones when this changes."""
        return int(self.state.global_step)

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
        tallies = self.ranks.ask_all(self._learn, steps_done + 1)
        for rollouts, tally in zip(self._dealt, tallies, strict=False):
            for place, token_update in tally.updates.items():
                rollouts[place].update = token_update
        metrics = metrics_of(tallies)
        self._note_update(metrics)
        return metrics["loss"]

    def _note_update(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._update_metrics[name].append(value)

    def _deal(self, batch: Batch) -> None:
        hands = deal_lessons(batch.lessons, self.ranks.count)
        self._dealt = [[share.rollout for lesson in hand for share in lesson.shares] for hand in hands]
        self.ranks.ask(self._take_lessons, hands)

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
        for places, micro_batch in packed:
            tokens = self._tokens_of(micro_batch)
            result = self._pipeline.token_loss(tokens, context, separate_sampler=self.use_vllm)
            loss = (result.loss_BT * micro_batch.weights_B1).sum()
            self.accelerator.backward(loss)
            tally.loss += loss.item()
            token_count = micro_batch.mask_BT.sum().item()
            tally.updates.update(zip(places, updates_of(micro_batch, tokens, result), strict=True))
            for name, values_BT in result.metrics.items():
                tally.add(name, (values_BT.detach() * micro_batch.mask_BT).sum().item(), token_count)
        for _ in range(fillers):
            idle = filler(limits, self.accelerator.device)
            if self.beta and self.state.global_step % self.spec.updates_per_step == 0:  # The others keep theirs.
                self._reference_logprobs(idle)
            self.accelerator.backward(0 * self._learning_pass(idle).log_probs.sum())
        return tally

    def _tokens_of(self, micro_batch: MicroBatch) -> Tokens:
        if self.beta and micro_batch.reference_logprobs_BT is None:
            micro_batch.reference_logprobs_BT = self._reference_logprobs(micro_batch)
        output = self._learning_pass(micro_batch)
        logprobs_BT = micro_batch.by_rollout(output.log_probs)
        if micro_batch.old_logprobs_BT is None:
            micro_batch.old_logprobs_BT = logprobs_BT.detach()
        sampler_logprobs_BT = micro_batch.sampler_logprobs_BT
        if micro_batch.sampler_unknown_B1 is not None:
            sampler_logprobs_BT = micro_batch.old_logprobs_BT.where(micro_batch.sampler_unknown_B1, sampler_logprobs_BT)
        tokens = Tokens(
            logprobs_BT=logprobs_BT,
            old_logprobs_BT=micro_batch.old_logprobs_BT,
            sampler_logprobs_BT=sampler_logprobs_BT,
            reference_logprobs_BT=micro_batch.reference_logprobs_BT,
            entropy_BT=micro_batch.by_rollout(output.entropy),
            advantages_BT=micro_batch.advantages_BT,
            mask_BT=micro_batch.mask_BT,
            imitated_B1=micro_batch.imitated_B1,
        )
        if not isinstance(output, TaughtScores):
            return tokens
        kls = {name: micro_batch.by_rollout(kl_N) for name, kl_N in output.kls_N.items()}
        return replace(tokens, teacher_kls_BT=kls, top=output.top)

    def _learning_pass(self, micro_batch: MicroBatch) -> Any:
        if not (self._teachers or self._needs_top_tokens):
            return self._forward(self.model, self.language_model, micro_batch)
        with self.accelerator.autocast():
            student, temperature = self.language_model, self.spec.temperature
            return score_with_teachers(student, self._teachers, micro_batch, temperature, self._vocabulary)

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
