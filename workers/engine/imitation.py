"""SFT, and the losses that weigh its replies or tokens differently, on TRL's SFT trainer."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel
from trl import SFTConfig, SFTTrainer

from rewards.types import Example
from workers.engine.arguments import lora_config, training_arguments
from workers.engine.batching import Row, Totals
from workers.engine.loading import load_model
from workers.engine.offline import LanguageModelAttempt
from workers.engine.offline_trainer import OfflineSteps, OfflineTrainer
from workers.engine.packing import MicroBatch
from workers.engine.preparation import Loaded
from workers.engine.reply_logprobs import distributions, fused_output, packed
from workers.engine.stored_replies import Found, find_replies
from workers.lineage import lineage
from workers.methods.objectives.offline import Imitation
from workers.spec import RunSpec


class ImitationTrainer(OfflineTrainer, SFTTrainer):
    def __init__(self, spec: RunSpec, steps: OfflineSteps, loaded: Loaded, scratch: Path) -> None:
        assert isinstance(spec.objective, Imitation)
        self._objective = spec.objective
        self._base = _separate_base(spec, loaded.revision) if spec.kl_weight else None
        super().__init__(
            spec,
            steps,
            model=loaded.model,
            processing_class=loaded.tokenizer,
            args=SFTConfig(**training_arguments(spec, scratch)),
            peft_config=lora_config(spec),
        )

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        coefficients = torch.tensor([row.coefficient for row in rows], device=self.args.device)
        weights = torch.tensor([row.weight for row in rows], device=self.args.device)
        passes = list(enumerate(packed(rows, self.inner_model, self._spec)))
        sums = torch.zeros(len(passes), 4, device=self.args.device)
        for number, (places_B, micro_batch) in self._in_step(passes):
            logprobs_N, is_top_N, kl = self._forward(micro_batch)
            logprobs_BT = micro_batch.by_rollout(logprobs_N)
            loss_B = self._objective.reply_loss(logprobs_BT, micro_batch.mask_BT, coefficients[places_B])
            loss = (loss_B * weights[places_B]).sum() + self._spec.kl_weight * kl
            sums[number] = torch.stack([loss, -logprobs_N.sum(), is_top_N.float().sum(), kl])
        loss, nll, accuracy, kl = sums.sum(0) / totals.tokens
        return {"loss": loss, "nll": nll, "token_accuracy": accuracy} | ({"kl": kl} if self._spec.kl_weight else {})

    def _forward(self, micro_batch: MicroBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Each reply token's log-probability, whether it is the likeliest, and the sum of KL(model ‖ base)."""
        if not self._spec.kl_weight:
            output = fused_output(self.inner_model, micro_batch)
            return output.log_probs[0], output.is_top1[0], output.log_probs.new_zeros(())
        # Over the whole vocabulary: GRPO's estimate from one token holds only for tokens that the model sampled.
        base_NV, own_NV = self._base_distributions(micro_batch), distributions(self.inner_model, micro_batch)
        logprobs_N = own_NV.gather(-1, micro_batch.targets_N[:, None])[:, 0]
        return logprobs_N, own_NV.argmax(-1) == micro_batch.targets_N, (own_NV.exp() * (own_NV - base_NV)).sum()

    @torch.no_grad()
    def _base_distributions(self, micro_batch: MicroBatch) -> Tensor:
        if self._base is not None:
            return distributions(self._base, micro_batch)
        with self.model.disable_adapter():
            return distributions(self.inner_model, micro_batch)


def _separate_base(spec: RunSpec, revision: str | None) -> PreTrainedModel | None:
    """None where switching the adapter off gives the base."""
    made_of = lineage(spec.model)
    if spec.tuning == "lora" and not made_of.adapters:
        return None
    base, _, _ = load_model(spec.model_copy(update={"model": made_of.base}), revision)
    return base.requires_grad_(False).eval()


class ImitationAttempt(LanguageModelAttempt):
    _trainer_class = ImitationTrainer

    def _find(self, examples: Iterable[Example]) -> Found:
        assert isinstance(self._spec.objective, Imitation)
        return find_replies(examples, self._spec.objective)
