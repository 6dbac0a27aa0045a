"""DPO, on TRL's DPO trainer."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel
from trl import DPOConfig, DPOTrainer
from trl.trainer.utils import add_fused_lm_head

from rewards.types import Example
from workers.engine.arguments import lora_config, training_arguments
from workers.engine.batching import Row, Totals, micro_batches
from workers.engine.dealing import deal
from workers.engine.offline import LanguageModelAttempt
from workers.engine.offline_trainer import OfflineSteps, OfflineTrainer
from workers.engine.preparation import Loaded
from workers.engine.reply_logprobs import fused_output, packed
from workers.engine.stored_replies import Found, find_pairs
from workers.methods.objectives.dpo import Dpo
from workers.spec import RunSpec


class DpoTrainer(OfflineTrainer, DPOTrainer):
    def __init__(
        self, spec: RunSpec, steps: OfflineSteps, loaded: Loaded, scratch: Path, batches: Iterable[Sequence[Row]] = ()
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
        self.ranks.offer(self._score_references)

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        reference_B2 = torch.tensor([row.reference for row in rows], device=self.args.device)
        return self._objective.measure(self._logprobs(self.inner_model, rows), reference_B2, totals.rows, totals.tokens)

    def _readied(self, rows: Sequence[Row]) -> Sequence[Row]:
        unscored = (self._scored_with[row] for row in rows if row not in self._reference)
        if batches := list({batch[0]: batch for batch in unscored}.values()):
            hands = [(own, batches[0][-1]) for own in deal(batches, self.ranks.count)]
            scores = (pair for hand in self.ranks.ask(self._score_references, hands) for pair in hand)
            self._reference |= zip((row for batch in batches for row in batch), scores, strict=True)
        return [replace(row, reference=self._reference[row]) for row in rows]

    @torch.no_grad()
    def _score_references(self, hand: tuple[list[list[Row]], Row]) -> list[list[float]]:
        batches, filler = hand
        is_separate = self.ref_model is not None

        def score(rows: Sequence[Row]) -> list[list[float]]:
            def within(tokens: int) -> Tensor:
                self._limit_tokens(tokens)
                with self.accelerator.autocast(), nullcontext() if is_separate else self.model.disable_adapter():
                    return self._logprobs(self.ref_model if is_separate else self.inner_model, rows)

            self._between_passes()
            return self.sizes.fit("micro_batch_tokens", within).tolist()

        with self._computing():
            fillers = self._fillers(len(batches))
            scores = [pair for rows in batches for pair in score(rows)]
            for _ in range(fillers):
                score([filler])
        return scores

    def _logprobs(self, model: PreTrainedModel, rows: Sequence[Row]) -> Tensor:
        logprobs = torch.zeros(2 * len(rows), device=self.args.device)
        for places_B, micro_batch in self._in_step(list(packed(rows, model, self._spec))):
            logprobs[places_B] = micro_batch.by_rollout(fused_output(model, micro_batch).log_probs).sum(-1)
        return logprobs.view(-1, 2)


class DpoAttempt(LanguageModelAttempt):
    _trainer_class = DpoTrainer

    def _find(self, examples: Iterable[Example]) -> Found:
        return find_pairs(examples)

    def _build_trainer(self) -> OfflineTrainer:
        first_epoch = [self._epochs.batch(step + 1) for step in range(self._epochs.steps_in_one)]
        scratch = self._folder.scratch_path(self._number)
        return DpoTrainer(self._spec, self, self._loaded, scratch, [*first_epoch, self._held_out_rows])
