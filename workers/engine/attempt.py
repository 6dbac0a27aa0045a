"""One attempt at a GRPO run: trains, evaluates and saves until it is done or told to stop."""

from pathlib import Path
from typing import Literal

from rewards.context import MethodStates, StepContext
from rewards.readiness import require_keys, require_sandbox_for
from rewards.refusals import Refusal
from workers.addition_desk import AdditionDesk
from workers.concealment import Concealed
from workers.engine.assembly import MakeTrainer, assemble
from workers.engine.course import scoring_errors
from workers.engine.on_policy import OnPolicy
from workers.engine.preparation import Loaded
from workers.engine.prompts import FittedExamples
from workers.engine.step_ahead import StepAhead
from workers.engine.teachers import Revisions, Taught, check_teacher
from workers.engine.trainer import PipelineTrainer
from workers.events import Activity, Event
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.gaming import gaming_metrics
from workers.journal import Journal
from workers.metrics import rollout_metrics
from workers.pipeline import Batch, Pipeline
from workers.switching import RewardSchedule
from workers.types import freshly_sampled

_GROUPS_FOR_KL = 4
_UNSCORED_ADVICE = (
    "Switch to a mended reward and resume. Or clone the run with a mended dataset, or with a higher "
    "“Unscored share allowed”."
)


class Attempt(OnPolicy):
    _trainer_class = PipelineTrainer

    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert self._job.reward
        self._rewards = RewardSchedule(folder, self._job.reward, events.append)
        self._rewards.report_again()
        # Before the model is loaded, so that a reward that cannot work here costs no time.
        has_steps_left = self._step < self._spec.steps
        self._choice = self._rewards.choose(self._step + 1) if has_steps_left else self._rewards.pinned(self._step)
        try:
            require_keys(self._spec.judges())
            require_sandbox_for(self._spec.methods())
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Then resume.") from None
        try:
            self._spec.curriculum.check(Concealed(ExampleFile(folder.train_path), self._spec.hidden_columns))
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Clone the run, and mend its curriculum.") from None
        self._states = MethodStates(self._settled.method_states)
        self.parts = assemble(
            folder, folder.scratch_path(number), self._pipeline, self, events.append, self._trainer_for
        )
        self._settled.model_revision = self.parts.model_revision
        self._desk = AdditionDesk(folder, self._spec.hold_additions, self.parts.train.examples.indices, events.append)
        self._ahead: StepAhead | None = None
        if self._spec.used("overlap") == "step":
            checkpoint = folder.checkpoint_path(self._step)
            self._ahead = StepAhead(self.parts.train.examples, self.parts.policy, self._spending, checkpoint)

    def _trainer_for(self, student: Loaded, train: FittedExamples) -> MakeTrainer:
        if not (names := self._spec.teachers):
            return self._trainer_class
        self._events.append(Activity(text=f"Loading the teacher{'s' * (len(names) > 1)}"))
        for name in names:
            check_teacher(name, student.tokenizer, train.longest_prompt + self._spec.max_new_tokens)
        taught = Taught(self._trainer_class, names, self._spec, self._states.of(self._spec.objective, Revisions))
        self._settled.method_states = self._states.dump()  # A step that is undone goes back to these.
        return taught

    def _context(self, step: int) -> StepContext:
        return StepContext(step, self._spec.seed, self._states, self._spending.ledger)

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._spec, self._choice.reward)

    @property
    def _switch(self) -> int | None:
        return self._choice.switch

    def run(self) -> Literal["succeeded", "stopped"]:
        try:
            return super().run()
        finally:  # After any checkpoint is saved, since this waits for a judge.
            if self._ahead:
                self._ahead.close()

    def begin_step(self, step: int) -> Batch:
        if self._desk.heed(self._states, step):  # A step that is undone goes back to these.
            self._settled.method_states = self._states.dump()
        self._desk.report(self._states)
        spec, batch = self._spec, super().begin_step(step)
        if spec.tuning == "lora" and not spec.kl_weight and spec.kl_every and (step - 1) % spec.kl_every == 0:
            # It is the KL of whichever weights wrote the groups.
            groups = freshly_sampled((self._ahead and self._ahead.newest_groups) or batch.groups)
            batch.context.record("kl", self.parts.trainer.measure_kl(groups[:_GROUPS_FOR_KL]))
            self._clock.begin_update()
        return batch

    def _collect(self, step: int) -> Batch:
        """A new reward is tried on the step itself. If it scores nothing, the step is done again without it."""
        while True:
            self._choice = choice = self._rewards.choose(step)
            if self._ahead:
                batch = self._ahead.collect(step, self._states, self._pipeline, self._pipeline_after(step))
            else:
                batch = self._pipeline.collect(self.parts.train.examples, self.parts.policy, self._context(step))
            self._spending.settle(batch.context.ledger)
            if choice.switch is None or not choice.is_new:
                return batch
            self._check_not_replaced()
            if any(group.rewards for group in batch.groups):
                self._rewards.accept(choice.switch, step)
                self._unscored_steps = 0
                return batch
            cause = scoring_errors(batch.groups).most_common(1)[0][0]
            self._rewards.refuse(choice.switch, f"It could score no rollout of step {step}. The cause was {cause}")
            self._states = MethodStates(self._settled.method_states)

    def _pipeline_after(self, step: int) -> Pipeline | None:
        """What the next step is expected to have. A switch that comes meanwhile still takes effect from that step."""
        if step == self._spec.steps:
            return None
        return self._pipeline if self._choice.is_new else Pipeline(self._spec, self._rewards.pinned(step + 1).reward)

    def _write_checkpoint(self) -> Path:
        written = super()._write_checkpoint()
        if self._ahead:
            self._ahead.save(written)
        return written

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None:
        gaming = gaming_metrics(self._spec, freshly_sampled(batch.groups))
        self._settle(batch, metrics | rollout_metrics(batch.groups) | gaming)
        self._desk.report(self._states)
        if self._ahead:
            self._ahead.settle()
        failure = self._unscored_failure(batch.groups, _UNSCORED_ADVICE)
        if failure or self._checkpoint_is_due:
            self._save_checkpoint()
        if failure:
            raise failure
        self._evaluate_if_due()
