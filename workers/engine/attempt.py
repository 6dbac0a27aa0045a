"""One attempt at a GRPO run: trains, evaluates and saves until it is done or told to stop."""

import time
from dataclasses import replace
from pathlib import Path

from rewards.context import MethodStates, StepContext
from workers.engine.assembly import assemble
from workers.engine.course import Course, scoring_errors
from workers.events import Event, Started
from workers.folder import RunFolder
from workers.hidden_audit import audit_metrics
from workers.journal import Journal
from workers.metrics import mean, rollout_metrics
from workers.pipeline import Batch, Pipeline
from workers.switching import RewardSchedule

_GROUPS_FOR_KL = 4
_UNSCORED_ADVICE = (
    "Switch to a mended reward and resume. Or clone the run with a mended dataset, or with a higher "
    "“Unscored share allowed”."
)


class Attempt(Course):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert self._job.reward
        self._rewards = RewardSchedule(folder, self._job.reward, events.append)
        self._step_started = 0.0
        self._rewards.report_again()
        # Before the model is loaded, so that a reward that cannot work here costs no time.
        has_steps_left = self._step < self._spec.steps
        self._choice = self._rewards.choose(self._step + 1) if has_steps_left else self._rewards.pinned(self._step)
        self.parts = assemble(folder, folder.scratch_path(number), self._pipeline, self, events.append)
        self._settled.model_revision = self.parts.model_revision
        self._states = MethodStates(self._settled.method_states)

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._spec, self._choice.reward)

    def _work(self) -> None:
        checkpoint = self._folder.checkpoint_path(self._step) if self._step else None
        if checkpoint is not None:
            self.parts.trainer.restore(checkpoint)
            self._report_checkpoint()  # The attempt that saved it may have died before it could say so.
        self._events.append(Started(from_step=self._step, setup=self.parts.describe()))
        self._evaluate_if_due()
        if self._step < self._spec.steps:
            self.parts.trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    def begin_step(self, step: int) -> Batch:
        self.heed_commands()
        spec, train, policy = self._spec, self.parts.train, self.parts.policy
        self._step_started = time.perf_counter()
        policy.seconds_sampling = 0.0
        self._spending.begin_step()
        batch = self._collect(step)
        if train.skipped:  # Records give an example's place in the whole dataset.
            for group in batch.groups:
                group.prompt = replace(group.prompt, index=train.examples.indices[group.prompt.index])
        if spec.tuning == "lora" and not spec.kl_weight and spec.kl_every and (step - 1) % spec.kl_every == 0:
            batch.context.record("kl", self.parts.trainer.measure_kl(batch.groups[:_GROUPS_FOR_KL]))
        return batch

    def _collect(self, step: int) -> Batch:
        """A new reward is tried on the step itself. If it scores nothing, the step is done again without it."""
        while True:
            self._choice = choice = self._rewards.choose(step)
            context = StepContext(step, self._spec.seed, self._states, self._spending.ledger)
            batch = self._pipeline.collect(self.parts.train.examples, self.parts.policy, context)
            self._spending.settle()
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

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None:
        self._check_not_replaced()
        self._settled.step, self._settled.evaluated = batch.context.step, False
        self._settled.method_states = self._states.dump()
        seconds = time.perf_counter() - self._step_started
        self._report_step(seconds, self._metrics(batch, metrics, seconds), batch.groups, self._choice.switch)
        failure = self._unscored_failure(batch.groups, _UNSCORED_ADVICE)
        if failure or self._checkpoint_is_due:
            self._save_checkpoint()
        if failure:
            raise failure
        self._evaluate_if_due()

    def _metrics(self, batch: Batch, of_update: dict[str, float], seconds: float) -> dict[str, float | None]:
        tokens = sum(rollout.policy_token_count for group in batch.groups for rollout in group.rollouts)
        return {
            **{name: mean(values) for name, values in batch.context.recorded.items()},
            **of_update,
            **rollout_metrics(batch.groups),
            **audit_metrics(batch.groups),
            **self._spending.metrics(),
            "tokens_per_second": tokens / seconds,
            "seconds_sampling": self.parts.policy.seconds_sampling,
        }

    def _write_checkpoint(self) -> Path:
        return self.parts.trainer.write_checkpoint()

    def _evaluate_if_due(self) -> None:
        if self.parts.held_out is not None and self._evaluation_is_due:
            self._evaluate(self._pipeline, self.parts.held_out.examples, self.parts.policy, self._choice.switch)
