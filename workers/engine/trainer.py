"""The one place that touches TRL's private methods.

TRL and transformers keep the optimiser loop, checkpoint files, the reference model and vLLM's weights. The pipeline
takes the place of their data loading, generation, scoring and loss.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PrinterCallback
from trl import GRPOConfig, GRPOTrainer

from workers.engine.architectures import shareable_length
from workers.engine.forward import prepare_layers, score_tokens
from workers.engine.packing import Limits, MicroBatch, pack
from workers.engine.tuning import lora_config
from workers.failure import diverged
from workers.pipeline import Batch, Lesson, Pipeline, Share, kl_estimate
from workers.spec import RunSpec
from workers.types import Group, Tokens


class Steps(Protocol):
    """The trainer's caller, which supplies each step's batch and hears how the update went."""

    def begin_step(self, step: int) -> Batch: ...

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None: ...

    def heed_commands(self) -> None:
        """May raise, to end training. Call it only where no update is half done."""


class PipelineTrainer(GRPOTrainer):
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
        self._micro_batches: list[MicroBatch] = []
        self._update_metrics: defaultdict[str, list[float]] = defaultdict(list)
        super().__init__(
            model=model,
            processing_class=tokenizer,
            args=arguments,
            peft_config=lora_config(spec),
            # TRL insists on a dataset and a reward function. Neither is used.
            train_dataset=Dataset.from_dict({"prompt": [""]}),
            reward_funcs=lambda **_: [],
        )
        self.remove_callback(PrinterCallback)
        prepare_layers(self.language_model, spec)
        if self.ref_model is not None:  # TRL loads it by name, which leaves out any adapters that were merged in.
            self.ref_model.load_state_dict(model.state_dict())

    @property
    def spec(self) -> RunSpec:
        return self._pipeline.spec

    @property
    def language_model(self) -> PreTrainedModel:
        """The transformers model, with any adapter's layers inside it."""
        return self.model.get_base_model() if self._pipeline.spec.tuning == "lora" else self.model

    def restore(self, checkpoint: Path) -> None:
        """Load a checkpoint's weights now, for what is sampled before `train` takes up its optimiser state."""
        self._load_from_checkpoint(str(checkpoint))

    def write_checkpoint(self) -> Path:
        self._save_checkpoint(self.model, trial=None)
        return Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")

    def measure_kl(self, groups: Sequence[Group]) -> float:
        """KL from the starting model over these groups' tokens, for a run with no KL penalty to chart."""
        lessons = [Lesson(group.prompt_ids, [Share(rollout, 1.0) for rollout in group.rollouts]) for group in groups]
        total = count = 0.0
        for micro_batch in pack(lessons, self._limits, self.accelerator.device):
            # The sampler's log-probabilities are the policy's, which saves a second forward pass.
            kl_BT = kl_estimate(micro_batch.sampler_logprobs_BT, self._reference_logprobs(micro_batch))
            total += (kl_BT * micro_batch.mask_BT).sum().item()
            count += micro_batch.mask_BT.sum().item()
        return total / count

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        if self._pipeline.spec.tuning == "lora":
            return super()._load_from_checkpoint(resume_from_checkpoint, model)
        # Some families are saved under other names than they run with, and the usual loader skips those silently.
        saved = type(self.model).from_pretrained(resume_from_checkpoint, dtype=self.model.dtype)
        self.model.load_state_dict(saved.state_dict())

    def get_train_dataloader(self) -> torch.utils.data.DataLoader[Any]:
        """A tick for each update. The curriculum draws the prompts."""
        return torch.utils.data.DataLoader(_Ticks(self.args.max_steps), batch_size=None)

    def _prepare_inputs(self, _tick: Any) -> list[MicroBatch]:
        """Sample at a step's first update; its later updates use the same micro-batches."""
        steps_done, update = divmod(self.state.global_step, self._pipeline.spec.updates_per_step)
        if update == 0:
            self._batch = self._steps.begin_step(steps_done + 1)
            self._micro_batches = pack(self._batch.lessons, self._limits, self.accelerator.device)
            self._update_metrics.clear()
        return self._micro_batches

    def training_step(self, model: torch.nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        micro_batches = self._prepare_inputs(inputs)
        model.train()
        total = torch.zeros((), device=self.args.device)
        sums: defaultdict[str, float] = defaultdict(float)
        token_count = 0.0
        for micro_batch in micro_batches:
            loss, metrics = self._micro_batch_loss(model, micro_batch)
            self.accelerator.backward(loss)
            total += loss.detach()
            token_count += micro_batch.mask_BT.sum().item()
            for name, values_BT in metrics.items():
                sums[name] += (values_BT.detach() * micro_batch.mask_BT).sum().item()
        if not micro_batches:
            # Skipping the backward pass must not also skip the optimiser, whose momentum still moves the weights.
            for parameter in model.parameters():
                if parameter.requires_grad:
                    parameter.grad = torch.zeros_like(parameter)
        for name, value in sums.items():
            self._update_metrics[name].append(value / token_count)
        self._update_metrics["loss"].append(total.item())
        return total

    def _micro_batch_loss(self, model: torch.nn.Module, micro_batch: MicroBatch) -> tuple[Tensor, dict[str, Tensor]]:
        assert self._batch is not None
        if self.beta and micro_batch.reference_logprobs_BT is None:
            micro_batch.reference_logprobs_BT = self._reference_logprobs(micro_batch)
        output = self._forward(model, self.language_model, micro_batch)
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
        result = self._pipeline.token_loss(tokens, self._batch.context, separate_sampler=self.use_vllm)
        return (result.loss_BT * micro_batch.weights_B1).sum(), result.metrics

    @torch.no_grad()
    def _reference_logprobs(self, micro_batch: MicroBatch) -> Tensor:
        if self.ref_model is not None:
            return micro_batch.by_rollout(self._forward(self.ref_model, self.ref_model, micro_batch).log_probs)
        with self.model.disable_adapter():
            return micro_batch.by_rollout(self._forward(self.model, self.language_model, micro_batch).log_probs)

    def _forward(self, model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch) -> Any:
        with self.accelerator.autocast():
            return score_tokens(model, inner, micro_batch, self.spec.temperature)

    def _get_grad_norm(self, model: torch.nn.Module, grad_norm: Any = None) -> Any:
        grad_norm = super()._get_grad_norm(model, grad_norm)
        # This runs before the optimiser's step, so the last checkpoint is never poisoned.
        if not math.isfinite(float(grad_norm)):
            raise diverged("The gradient")
        self._update_metrics["grad_norm"].append(float(grad_norm))
        self._update_metrics["learning_rate"].append(self._get_learning_rate())
        return grad_norm

    def _maybe_log_save_evaluate(self, *_arguments: Any, **_keywords: Any) -> None:
        """Runs after every update, and again as the loop ends. A step's last update hands over to the caller."""
        if self._batch is None or self.state.global_step % self._pipeline.spec.updates_per_step:
            return
        batch, self._batch, self._micro_batches = self._batch, None, []
        metrics = {name: sum(values) / len(values) for name, values in self._update_metrics.items()}
        self._steps.end_step(batch, metrics)

    def create_model_card(self, *_arguments: Any, **_keywords: Any) -> None:
        """TRL's card would credit its own GRPO and name a scratch folder as the model."""


class _Ticks(torch.utils.data.Dataset[dict[str, Any]]):
    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {}
