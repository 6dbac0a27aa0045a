"""A Bradley-Terry reward model, on TRL's reward trainer. Text reaches it by the reward term's own code."""

import logging
import random
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from peft import PeftModel
from torch import Tensor
from transformers import AutoModelForSequenceClassification
from trl import RewardConfig, RewardTrainer

from rewards.local_models.classifying import encoded
from rewards.local_models.loading import Loaded
from rewards.remote_code import remote_code_allowed
from rewards.types import Completion, Example
from workers.durable import flush_draft, move_into_place
from workers.engine.arguments import lora_config, training_arguments
from workers.engine.batching import Row, Totals
from workers.engine.classifier_loading import load_classifier
from workers.engine.offline import OfflineAttempt
from workers.engine.offline_trainer import OfflineSteps, OfflineTrainer
from workers.engine.preparation import describe_setup
from workers.engine.ranked_trainer import Following
from workers.engine.ranks import current_ranks
from workers.engine.stored_replies import Found, Stored, find_pairs
from workers.events import Activity, Evaluated, Notice
from workers.failure import RunFailure
from workers.methods.objectives.reward_model import BradleyTerry
from workers.rows import prompt_key
from workers.spec import RunSpec

logger = logging.getLogger(__name__)


class BradleyTerryTrainer(OfflineTrainer, RewardTrainer):
    def __init__(self, spec: RunSpec, steps: OfflineSteps, classifier: Loaded, scratch: Path) -> None:
        assert isinstance(spec.objective, BradleyTerry)
        self._objective = spec.objective
        self._classifier = classifier
        super().__init__(
            spec,
            steps,
            model=classifier.model,
            processing_class=classifier.tokenizer,
            args=RewardConfig(**training_arguments(spec, scratch)),
            peft_config=lora_config(spec, "SEQ_CLS"),
        )

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        texts = [
            {"input_ids": list(reply)} | ({"token_type_ids": list(row.token_types[side])} if row.token_types else {})
            for row in rows
            for side, reply in enumerate(row.replies)
        ]
        scores = torch.zeros(len(texts), device=self.args.device)
        for places, inputs in self._in_step(list(self._classifier.batches(texts))):
            scores[places] = self.inner_model(**inputs).logits[:, 0].float()
        chosen_B, rejected_B = scores.view(-1, 2).unbind(-1)
        return self._objective.measure_margins(chosen_B - rejected_B, totals.rows)

    def write_classifier(self, folder: Path, whole: Any = None) -> None:
        """Any adapter is merged in for good, so nothing can be trained after this. `whole` replaces a divided model."""
        model = whole or self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        (model.merge_and_unload() if self._spec.tuning == "lora" else model).save_pretrained(folder)
        self._classifier.tokenizer.save_pretrained(folder)


def _follow(spec: RunSpec, revision: str | None, scratch: Path) -> None:
    BradleyTerryTrainer(spec, Following(), load_classifier(spec, revision)[0], scratch)


class RewardModelAttempt(OfflineAttempt):
    trainer: BradleyTerryTrainer

    def _work(self) -> None:
        super()._work()
        if not self._folder.model_path.is_dir():  # An earlier attempt may have died just after writing it.
            self._events.append(Activity(text="Saving the reward model"))
            draft = self._folder.scratch_path(self._number) / "model"
            self.trainer.write_classifier(draft, self._last_saved() if self.trainer.shards else None)
            flush_draft(draft)
            self._check_not_replaced()
            move_into_place(draft, self._folder.model_path)

    def _last_saved(self) -> Any:
        checkpoint = self._folder.checkpoint_path(self._step)
        if self._spec.tuning == "lora":
            return PeftModel.from_pretrained(
                load_classifier(self._spec, self._settled.model_revision)[0].model, checkpoint
            )
        return AutoModelForSequenceClassification.from_pretrained(checkpoint, trust_remote_code=remote_code_allowed())

    def _find(self, examples: Iterable[Example]) -> Found:
        return find_pairs(examples)

    def _prepare(self, train: list[Stored]) -> dict[str, str]:
        self._events.append(Activity(text="Loading the model"))
        self._classifier, revision = load_classifier(self._spec, self._settled.model_revision)
        self._settled.model_revision = revision
        if not (held_out := self._stored_held_out()) and self._spec.evaluate:
            train, held_out = self._set_aside(train)
        self._plan(train, self._classifier.limit)
        self._hold_out(held_out, self._classifier.limit)
        self._events.append(Activity(text="Preparing the trainer"))
        scratch = self._folder.scratch_path(self._number)
        current_ranks().have_others_make(partial(_follow, self._spec, revision, scratch))
        self.trainer = BradleyTerryTrainer(self._spec, self, self._classifier, scratch)
        return describe_setup(self._spec, revision, trained=self.trainer.model)

    def _set_aside(self, pairs: list[Stored]) -> tuple[list[Stored], list[Stored]]:
        """By prompt, since pairs of one prompt share replies. The choice is the same for every seed."""
        assert isinstance(self._spec.objective, BradleyTerry)
        share = self._spec.objective.set_aside
        keys = [prompt_key(pair.example) for pair in pairs]
        prompts = sorted(set(keys))
        count = min(max(round(share * len(prompts)), 1), len(prompts) - 1) if share else 0
        aside = set(random.Random("set aside").sample(prompts, count))
        train = [pair for pair, key in zip(pairs, keys, strict=True) if key not in aside]
        held_out = [pair for pair, key in zip(pairs, keys, strict=True) if key in aside]
        if held_out:
            outcome = (
                f"the pairs of {count:,} of the {len(prompts):,} training prompts are set aside to measure accuracy"
            )
        else:
            outcome = "accuracy is measured only on the pairs that are trained on"
        self._events.append(Notice(text=f"There are no held-out pairs, so {outcome}."))
        return train, held_out

    def _encode(self, stored: Stored) -> Row:
        prompt = [{"role": message.role, "content": message.content} for message in stored.example.prompt]
        replies = ({"role": "assistant", "content": Completion(reply).answer} for reply in stored.replies)
        try:
            texts = [encoded(self._classifier, [*prompt, reply]) for reply in replies]
        except TemplateError as error:
            raise RunFailure(
                f"The model's chat template refused example {stored.index + 1:,}: {error}",
                "Change the dataset's prompts to suit the model, or choose another model.",
            ) from error
        types = tuple(bytes(text["token_type_ids"]) for text in texts if "token_type_ids" in text)
        return Row((), tuple(text["input_ids"] for text in texts), token_types=types)

    def _evaluate_if_due(self) -> None:
        if not (self._held_out_rows and self._evaluation_is_due):
            return
        self._events.append(Activity(text="Evaluating held-out pairs"))
        started = time.perf_counter()
        accuracy = round(self.trainer.assess(self._held_out_rows, self.heed_commands)["pair_accuracy"], 6)
        self._events.append(
            Evaluated(
                step=self._step,
                seconds=time.perf_counter() - started,
                examples=len(self._held_out_rows),
                unscored=0,
                reward=accuracy,
                terms={"pair_accuracy": accuracy},
                groups=[],
            )
        )
        self._note_evaluated("pair accuracy", accuracy)
        logger.info("Held-out at step %d: pair accuracy %.4g", self._step, accuracy)
