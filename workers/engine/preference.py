"""DPO, on TRL's DPO trainer."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel
from trl import DPOConfig, DPOTrainer
from trl.trainer.utils import add_fused_lm_head

from rewards.types import Example
from workers.engine.arguments import lora_config, training_arguments
from workers.engine.batching import Row, Totals, micro_batches
from workers.engine.offline import LanguageModelAttempt
from workers.engine.offline_trainer import OfflineSteps, OfflineTrainer
from workers.engine.preparation import Loaded
from workers.engine.reply_logprobs import fused_output, packed
from workers.engine.stored_replies import Found, find_pairs
from workers.methods.objectives.dpo import Dpo
from workers.spec import RunSpec


class DpoTrainer(OfflineTrainer, DPOTrainer):
    def __init__(
        self, spec: RunSpec, steps: OfflineSteps, loaded: Loaded, scratch: Path, batches: Iterable[Sequence[Row]]
    ) -> None:
        """`batches` hold every pair once. The reference scores a pair when it is first needed, along with its batch.

        Rounding depends on what is computed together, so with fixed batches a resumed run gets the very same numbers.
        """
        assert isinstance(spec.objective, Dpo)
        self._objective = spec.objective
        self._scored_with = {
            row: rows for batch in batches for rows in micro_batches(batch, spec.micro_batch_tokens) for row in rows
        }
        self._reference: dict[Row, list[float]] = {}
        super().__init__(
            spec,
            steps,
            model=loaded.model,
            ref_model=deepcopy(loaded.model).requires_grad_(False) if spec.tuning == "full" else None,
            processing_class=loaded.tokenizer,
            args=DPOConfig(**training_arguments(spec, scratch)),
            peft_config=lora_config(spec),
        )
        add_fused_lm_head(self.inner_model)  # Again, without the statistics that only TRL's own log reads.

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        reference_B2 = torch.tensor([self._reference_for(row) for row in rows], device=self.args.device)
        return self._objective.measure(self._logprobs(self.inner_model, rows), reference_B2, totals.rows, totals.tokens)

    def _reference_for(self, row: Row) -> list[float]:
        if row not in self._reference:
            rows, is_separate = self._scored_with[row], self.ref_model is not None
            with torch.no_grad(), nullcontext() if is_separate else self.model.disable_adapter():
                logprobs_B2 = self._logprobs(self.ref_model if is_separate else self.inner_model, rows)
            self._reference |= zip(rows, logprobs_B2.tolist(), strict=True)
        return self._reference[row]

    def _logprobs(self, model: PreTrainedModel, rows: Sequence[Row]) -> Tensor:
        logprobs = torch.zeros(2 * len(rows), device=self.args.device)
        for places_B, micro_batch in packed(rows, model, self._spec):
            logprobs[places_B] = micro_batch.by_rollout(fused_output(model, micro_batch).log_probs).sum(-1)
        return logprobs.view(-1, 2)


class DpoAttempt(LanguageModelAttempt):
    def _find(self, examples: Iterable[Example]) -> Found:
        return find_pairs(examples)

    def _build_trainer(self) -> OfflineTrainer:
        first_epoch = [self._epochs.batch(step + 1) for step in range(self._epochs.steps_in_one)]
        scratch = self._folder.scratch_path(self._number)
        return DpoTrainer(self._spec, self, self._loaded, scratch, [*first_epoch, self._held_out_rows])
