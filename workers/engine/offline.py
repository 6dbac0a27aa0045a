"""Attempts that train on stored replies: they find the rows, take the steps, evaluate and save."""

import random
import time
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rewards.readiness import require_ready
from rewards.refusals import Refusal
from rewards.types import Example
from workers import evaluation
from workers.engine.batching import Epochs, Row
from workers.engine.course import Course
from workers.engine.loading import context_length
from workers.engine.offline_trainer import OfflineSteps, OfflineTrainer
from workers.engine.policy import ModelPolicy
from workers.engine.preparation import Loaded, describe_setup, fit_held_out, load_for_run
from workers.engine.ranked_trainer import Following
from workers.engine.ranks import current_ranks
from workers.engine.shared_sampler import shared_transformers
from workers.engine.stored_replies import Found, Stored
from workers.events import Activity, Event, Notice, Started
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.journal import Journal
from workers.pipeline import Pipeline
from workers.spec import RunSpec

_ROWS_BETWEEN_COMMANDS = 2000
MakeTrainer = Callable[[RunSpec, OfflineSteps, Loaded, Path], OfflineTrainer]


class OfflineAttempt(Course):
    trainer: OfflineTrainer
    _epochs: Epochs
    _held_out_rows: Sequence[Row] = ()
    _step_started = 0.0
    _step_tokens = 0

    @abstractmethod
    def _find(self, examples: Iterable[Example]) -> Found: ...

    @abstractmethod
    def _encode(self, stored: Stored) -> Row: ...

    @abstractmethod
    def _prepare(self, train: list[Stored]) -> dict[str, str]:
        """Load the model, plan the steps and build the trainer. Returns the setup to report."""

    @abstractmethod
    def _evaluate_if_due(self) -> None: ...

    def _held_out_metrics(self) -> dict[str, float]:
        return {}

    def _work(self) -> None:
        # Before the model is loaded, so that a dataset that cannot work costs no time.
        found = self._find(ExampleFile(self._folder.train_path))
        reasons = "; ".join(f"{count:,} with {reason}" for reason, count in found.skipped.items())
        if not found.usable:
            raise RunFailure(
                f"{self._spec.objective.title} can learn from none of the training examples: there are {reasons}.",
                "Clone the run with other data or other settings.",
            )
        if found.skipped:
            self._events.append(Notice(text=f"Skipped {found.skipped.total():,} of the training examples: {reasons}."))
        setup = self._prepare(found.usable)
        del found
        setup = self.trainer.describe_devices() | setup
        self.trainer.sizes.record_in(self._folder, self._events.append)

        checkpoint = self._folder.checkpoint_path(self._step) if self._step else None
        if checkpoint is not None:
            self.trainer.restore(checkpoint)
            self._report_checkpoint()  # The attempt that saved it may have died before it could say so.
        self._events.append(Started(from_step=self._step, setup=setup, steps=self._spec.steps))
        self._evaluate_if_due()
        if self._step < self._spec.steps:
            self.trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def _fitting_rows(self, usable: Sequence[Stored], split: str, limit: int | None) -> list[Row]:
        """Nothing is cut short, since half a reply would teach the model to stop there."""
        self._events.append(Activity(text=f"Checking that the {split} examples fit"))
        rows = []
        for position, stored in enumerate(usable):
            if position and position % _ROWS_BETWEEN_COMMANDS == 0:
                self.heed_commands()
            row = self._encode(stored)
            if limit is None or row.length <= limit:
                rows.append(_compact(row))
            elif not self._spec.skip_long_prompts:
                raise RunFailure(
                    f"The prompt and reply of {split} example {stored.index + 1:,} have {row.length:,} tokens, "
                    f"which do not fit the model's context of {limit:,}.",
                    "Clone the run with “Skip prompts that are too long”, shorter examples or another model.",
                )
        if skipped := len(usable) - len(rows):
            self._events.append(
                Notice(text=f"Skipped {skipped:,} of the {split} examples, as too long for the context.")
            )
        return rows

    def _plan(self, usable: Sequence[Stored], limit: int | None) -> None:
        rows = self._fitting_rows(usable, "training", limit)
        if not rows:
            raise RunFailure(
                f"No training example fits the model's context of {limit:,} tokens.",
                "Clone the run with shorter examples, or with another model.",
            )
        planned, self._spec = self._spec.steps, self._spec.sized_for(len(rows))
        if self._spec.steps < planned:  # The launch could count the examples, but not those that are left out.
            text = f"The epochs end at step {self._spec.steps:,}, as they cover only the examples that are trained on."
            self._events.append(Notice(text=text))
        self._epochs = Epochs(rows, self._spec.prompts_per_step, self._spec.seed)

    def _stored_held_out(self) -> list[Stored]:
        wanted = self._spec.evaluate and self._folder.held_out_path.exists()
        return self._find(ExampleFile(self._folder.held_out_path)).usable if wanted else []

    def _hold_out(self, usable: Sequence[Stored], limit: int | None) -> None:
        if usable:
            count = min(self._spec.eval_limit or len(usable), len(usable))
            self._held_out_rows = self._fitting_rows(random.Random("held-out").sample(usable, count), "held-out", limit)

    def begin_step(self, step: int) -> Sequence[Row]:
        self.heed_commands()
        rows = self._epochs.batch(step)
        self._step_started = time.perf_counter()
        self._step_tokens = sum(len(reply) for row in rows for reply in row.replies)
        return rows

    def end_step(self, metrics: dict[str, float]) -> None:
        self._check_not_replaced()
        seconds = time.perf_counter() - self._step_started
        self._settled.step, self._settled.evaluated = self._step + 1, False
        self._report_step(
            seconds, metrics | {"tokens_per_second": self._step_tokens / seconds} | self._held_out_metrics()
        )
        if self._checkpoint_is_due:
            self._save_checkpoint()
        self._evaluate_if_due()

    def _write_checkpoint(self) -> Path:
        return self.trainer.write_checkpoint()


class LanguageModelAttempt(OfflineAttempt):
    """With a reward, held-out examples are answered and scored as GRPO's are. Without one, their loss is measured."""

    _trainer_class: MakeTrainer  # How any other ranks make theirs.

    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        self._reward = self._job.reward if self._spec.evaluate and folder.held_out_path.exists() else None

    def _build_trainer(self) -> OfflineTrainer:
        return self._trainer_class(self._spec, self, self._loaded, self._folder.scratch_path(self._number))

    def _prepare(self, train: list[Stored]) -> dict[str, str]:
        try:
            if self._reward:
                require_ready(self._reward)
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Then resume.") from None
        self._loaded = loaded = load_for_run(self._folder, self._spec, self._events.append)
        self._settled.model_revision = loaded.revision
        limit = context_length(loaded.model)
        self._plan(train, limit)
        self._to_answer = fit_held_out(self._folder, self._spec, loaded, self._events.append) if self._reward else None
        if not self._reward:
            self._hold_out(self._stored_held_out(), limit)

        self._events.append(Activity(text="Preparing the trainer"))
        scratch = self._folder.scratch_path(self._number)
        follow = partial(_follow, self._trainer_class, self._folder, self._spec, loaded.revision, scratch)
        current_ranks().have_others_make(follow)
        self.trainer = trainer = self._build_trainer()
        sampler = shared_transformers(trainer, loaded.chat.stop_ids, self.heed_commands)
        self._policy = ModelPolicy(loaded.chat, sampler, limit)
        sampler_name = "transformers" if self._reward else ""
        return describe_setup(self._spec, loaded.revision, sampler=sampler_name, trained=trainer.model)

    def _encode(self, stored: Stored) -> Row:
        chat = self._loaded.chat
        prompt_ids = chat.encode_prompt(stored.example.prompt)
        replies = tuple(chat.encode_reply(prompt_ids, reply, ended=stored.ended) for reply in stored.replies)
        return Row(prompt_ids, replies, stored.coefficient, stored.weight)

    def _held_out_metrics(self) -> dict[str, float]:
        if self._held_out_rows and evaluation.is_due(self._spec, self._step):
            return {"held_out_loss": self.trainer.assess(self._held_out_rows)["loss"]}
        return {}

    def _evaluate_if_due(self) -> None:
        if self._reward and self._to_answer and self._evaluation_is_due:
            self._evaluate(Pipeline(self._spec, self._reward), self._to_answer.examples, self._policy)


def _follow(make_trainer: MakeTrainer, folder: RunFolder, spec: RunSpec, revision: str | None, scratch: Path) -> None:
    loaded, steps = load_for_run(folder, spec, lambda _event: None, revision), Following()
    trainer = make_trainer(spec, steps, loaded, scratch)
    shared_transformers(trainer, loaded.chat.stop_ids, steps.heed_commands)


def _compact(row: Row) -> Row:
    """Four bytes a token, where a list takes up to forty."""
    replies = tuple(array("I", reply) for reply in row.replies)
    return replace(row, prompt_ids=array("I", row.prompt_ids), replies=replies)
