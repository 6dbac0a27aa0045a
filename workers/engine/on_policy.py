"""What the attempts that train on their own samples share: GRPO and distillation."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rewards.context import MethodStates
from rewards.spec import RewardSpec
from workers.engine.assembly import Assembly
from workers.engine.course import Course
from workers.events import Started
from workers.hidden_audit import audit_metrics
from workers.metrics import mean
from workers.pipeline import Batch, Pipeline
from workers.timing import SAMPLING, SCORING, StepClock


class OnPolicy(Course):
    parts: Assembly
    _states: MethodStates

    @cached_property
    def _clock(self) -> StepClock:
        return StepClock()

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._spec, self._job.reward or RewardSpec.model_construct(terms=()))

    @property
    def _switch(self) -> int | None:
        """The switch of reward that holds now, if there has been one."""
        return None

    @abstractmethod
    def _collect(self, step: int) -> Batch: ...

    def _work(self) -> None:
        checkpoint = self._folder.checkpoint_path(self._step) if self._step else None
        if checkpoint is not None:
            self.parts.trainer.restore(checkpoint)
            self._report_checkpoint()  # The attempt that saved it may have died before it could say so.
        self._events.append(Started(from_step=self._step, setup=self.parts.describe()))
        self._evaluate_if_due()
        if self._step < self._spec.steps:
            self.parts.trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def begin_step(self, step: int) -> Batch:
        self.heed_commands()
        self._clock.begin_step()
        self.parts.policy.seconds_sampling = 0.0
        self._spending.begin_step()
        batch = self._collect(step)
        if self.parts.train.skipped:  # Records give an example's place in the whole dataset.
            for group in batch.groups:
                group.prompt = replace(group.prompt, index=self.parts.train.examples.indices[group.prompt.index])
        self._clock.begin_update()
        return batch

    def _settle(self, batch: Batch, metrics: Mapping[str, float | None]) -> None:
        """Counts the step as done, and reports it with these metrics among its own."""
        seconds, parts = self._clock.end_step()
        self._check_not_replaced()
        self._settled.step, self._settled.evaluated = batch.context.step, False
        self._settled.method_states = self._states.dump()
        tokens = sum(rollout.policy_token_count for group in batch.groups for rollout in group.rollouts)
        reported = {
            **{name: mean(values) for name, values in batch.context.recorded.items()},
            **metrics,
            **audit_metrics(batch.groups),
            **self._spending.metrics(batch.context.ledger),
            "tokens_per_second": tokens / seconds,
            SAMPLING: self.parts.policy.seconds_sampling,
            SCORING: batch.seconds_scoring,
            **parts,
        }
        with self._clock.recording():
            self._report_step(seconds, reported, batch.groups, self._switch)

    def _write_checkpoint(self) -> Path:
        return self.parts.trainer.write_checkpoint()

    def _evaluate_if_due(self) -> None:
        if self.parts.held_out is not None and self._evaluation_is_due:
            with self._clock.paused():
                self._evaluate(self._pipeline, self.parts.held_out.examples, self.parts.policy, self._switch)
