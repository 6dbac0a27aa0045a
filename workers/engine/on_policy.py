"""What the attempts that train on their own samples share: GRPO and distillation."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from rewards.context import MethodStates
from rewards.spec import RewardSpec
from workers.engine.assembly import Assembly
from workers.engine.course import Course
from workers.engine.judge_outages import JudgeDown, Outage
from workers.events import Activity, Started
from workers.hidden_audit import audit_metrics
from workers.metrics import mean
from workers.pipeline import Batch, Pipeline
from workers.timing import SAMPLING, SCORING, StepClock

Result = TypeVar("Result")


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
        batch = self._despite_outages(partial(self._collect_or_undo, step))
        if self.parts.train.skipped:  # Records give an example's place in the whole dataset.
            for group in batch.groups:
                group.prompt = replace(group.prompt, index=self.parts.train.examples.indices[group.prompt.index])
        self._clock.begin_update()
        return batch

    def _collect_or_undo(self, step: int) -> Batch:
        try:
            return self._collect(step)
        except JudgeDown:
            self._states = MethodStates(self._settled.method_states)
            raise

    def _despite_outages(self, scoring: Callable[[], Result]) -> Result:
        self._spending.waits_for_judges, outage = True, Outage()
        while True:
            try:
                return scoring()
            except JudgeDown as down:
                self._events.append(Activity(text=f"Waiting for a judge to come back. {down}".rstrip(".")))
                if failure := outage.wait(down, self.heed_commands):
                    self._save_checkpoint()
                    raise failure from None

    def _settle(self, batch: Batch, metrics: Mapping[str, float | None]) -> None:
        """Counts the step as done, and reports it with these metrics among its own."""
        seconds, parts = self._clock.end_step()
        self._check_not_replaced()
        self._settled.step, self._settled.evaluated = batch.context.step, False
        self._settled.method_states = self._states.dump()
        rollouts = (rollout for group in batch.groups for rollout in group.rollouts)
        tokens = sum(rollout.policy_token_count for rollout in rollouts if rollout.is_new)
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
            self._report_step(seconds, reported, batch.groups, self._switch, self.parts.policy.token_ends)

    def _write_checkpoint(self) -> Path:
        return self.parts.trainer.write_checkpoint()

    def _evaluate_if_due(self) -> None:
        if self.parts.held_out is not None and self._evaluation_is_due:
            examples, policy = self.parts.held_out.examples, self.parts.policy
            with self._clock.paused():
                self._despite_outages(partial(self._evaluate, self._pipeline, examples, policy, self._switch))
