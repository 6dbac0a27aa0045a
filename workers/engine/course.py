"""What every attempt does, whatever its objective: it heeds commands, reports steps, evaluates and saves."""

import hashlib
import logging
import math
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from rewards.context import MethodStates, StepContext
from rewards.judges.spec import ENDPOINT_SETTINGS, Judge
from rewards.policy import Interruption
from rewards.spec import RewardSpec
from workers import evaluation
from workers.commands import Stop
from workers.durable import flush_draft, move_into_place
from workers.engine.spending import BudgetSpent, Spending
from workers.events import Acknowledged, Activity, BestChanged, CheckpointSaved, Evaluated, Event, StepDone
from workers.examples import Subset
from workers.failure import RunFailure
from workers.folder import RunFolder, Standing
from workers.holds import hold_models, release_models
from workers.journal import Journal
from workers.lineage import lineage
from workers.memory_limits import within_limits
from workers.pipeline import Pipeline
from workers.records import TokenEnds, kept_places, sample_groups, write_trace
from workers.types import Group, Policy

logger = logging.getLogger(__name__)

_UNSCORED_STEPS_ALLOWED = 3


class ToldToStop(Interruption):
    """Raised only while the weights are those of the last whole step."""


class Course(ABC):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        self._job = folder.job()
        self._spec = within_limits(folder, self._job.spec)
        self._folder = folder
        self._number = number
        self._events = events
        self._commands = folder.commands()
        self._spending = Spending(folder, number)
        self._unscored_steps = 0

        for earlier in range(1, number):  # One may have died while writing a checkpoint.
            shutil.rmtree(folder.scratch_path(earlier), ignore_errors=True)
        # As of the last whole step, which is what a checkpoint must hold even if the next has begun.
        self._settled = folder.last_checkpoint()
        self._settled.started_from = self._spec.model
        hold_models(self._spec, folder)

    @abstractmethod
    def _work(self) -> None:
        """Report `Started`, and do the steps that are left."""

    @abstractmethod
    def _write_checkpoint(self) -> Path:
        """A new folder in the attempt's scratch, which is then moved into place."""

    @property
    def _step(self) -> int:
        return self._settled.step

    def run(self) -> Literal["succeeded", "stopped"]:
        try:
            self._work()
        except ToldToStop:
            self._save_checkpoint()
            return "stopped"
        except BudgetSpent:
            self._save_checkpoint()
            raise
        if self._spec.objective.makes == "model":
            self._publish_model()
        if not self._spec.objective.trains:  # What a run has trained goes on needing the model that it began from.
            release_models(self._spec, self._folder)
        return "succeeded"

    def _publish_model(self) -> None:
        """An adapter that was trained on top of another is of no use alone, so the two become one."""
        chain = lineage(str(self._folder.output_path().absolute()))
        if len(chain.adapters) < 2:  # So too where an earlier attempt got this far.
            return
        from workers.engine.stacking import write_standalone  # PEFT is slow to import.

        self._events.append(Activity(text="Joining the adapter with the one that it was trained on"))
        draft = self._folder.scratch_path(self._number) / "model"
        write_standalone(chain, draft)
        flush_draft(draft)
        self._check_not_replaced()
        move_into_place(draft, self._folder.model_path)

    def heed_commands(self) -> None:
        self._check_not_replaced()
        for number, command in self._commands.read(after=self._settled.commands_read):
            self._settled.commands_read = number
            if isinstance(command, Stop):  # A switch waits for the next step to begin.
                self._events.append(Acknowledged(command=number))
                if command.attempt == self._number:
                    raise ToldToStop

    def _check_not_replaced(self) -> None:
        if self._folder.last_attempt() > self._number:
            raise RunFailure("A later attempt has taken over this run.", "Nothing needs to change.")

    def _report_step(
        self,
        seconds: float,
        metrics: Mapping[str, float | None],
        groups: Sequence[Group] | None = None,
        switch: int | None = None,
        token_ends: TokenEnds | None = None,
    ) -> None:
        """Of the step just settled. Its groups, if it samples any, go to the trace."""
        finite = {name: value for name, value in metrics.items() if value is not None and math.isfinite(value)}
        loss = finite.get("held_out_loss")
        self._settled.standing = self._standing("loss", None if loss is None else -loss)
        choice = self._spec.groups_kept, f"{self._spec.seed}/kept {self._step}"
        if groups is not None:
            kept = kept_places(len(groups), *choice)
            write_trace(self._folder.trace_path(self._step), groups, dict.fromkeys(kept, token_ends))
        shown = sample_groups(groups or [], *choice)
        self._events.append(StepDone(step=self._step, seconds=seconds, metrics=finite, groups=shown, switch=switch))
        logger.info("Step %d: %s", self._step, ", ".join(f"{name} {value:.4g}" for name, value in finite.items()))

    def _unscored_failure(self, groups: Sequence[Group], advice: str) -> RunFailure | None:
        errors, count = scoring_errors(groups), sum(len(group.rollouts) for group in groups)
        too_many = errors.total() > self._spec.max_unscored_share * count
        self._unscored_steps = self._unscored_steps + 1 if too_many else 0
        if self._unscored_steps < min(_UNSCORED_STEPS_ALLOWED, self._spec.steps):
            return None
        return RunFailure(
            f"The reward could not score {errors.total()} of the {count} rollouts at step {self._step}. "
            f"The commonest cause was {errors.most_common(1)[0][0]}",
            advice,
        )

    @property
    def _checkpoint_is_due(self) -> bool:
        return self._step == self._spec.steps or self._step % self._spec.checkpoint_every == 0 or self._beats_the_best

    def _standing(self, measure: str, value: float | None) -> Standing | None:
        if value is None or not (self._spec.keep_best and self._spec.objective.trains and math.isfinite(value)):
            return None
        return Standing(measure=measure, value=value)

    @property
    def _beats_the_best(self) -> bool:
        if (standing := self._settled.standing) is None:
            return False
        best = self._folder.best_checkpoints().get(standing.measure)
        return best is None or standing.value > best[0]

    def _save_checkpoint(self) -> None:
        if self._step and self._step not in self._folder.checkpoint_steps():
            self._folder.publish_checkpoint(self._write_checkpoint(), self._settled, self._spec.checkpoints_kept)
            self._report_checkpoint()

    def _report_checkpoint(self) -> None:
        size, kept = self._folder.checkpoint_size(self._step), self._folder.checkpoint_steps()
        best = self._folder.best_steps()
        self._events.append(CheckpointSaved(step=self._step, size_bytes=size, kept_steps=kept, best_steps=best))

    @property
    def _evaluation_is_due(self) -> bool:
        return not self._settled.evaluated and evaluation.is_due(self._spec, self._step)

    def _evaluate(self, pipeline: Pipeline, examples: Subset, policy: Policy, switch: int | None = None) -> Evaluated:
        def progress(done: int, total: int) -> None:
            self._spending.settle()
            self.heed_commands()
            self._events.append(Activity(text=f"Evaluating held-out examples: {done:,} of {total:,} done"))

        # A copy of the methods' state: what they learn from held-out examples must not reach training.
        context = StepContext(
            self._step, self._spec.seed, MethodStates(self._settled.method_states), self._spending.ledger
        )
        trace = self._folder.trace_path(self._step, held_out=True)
        result = evaluation.evaluate(pipeline, examples, policy, context, trace, progress)
        self._spending.settle()
        self._events.append(result.model_copy(update={"switch": switch}))
        self._note_evaluated(_measure_of(pipeline.reward), result.reward)
        logger.info("Held-out at step %d: reward %s, terms %s", self._step, result.reward, result.terms)
        return result

    def _note_evaluated(self, measure: str, score: float | None) -> None:
        self._settled.evaluated, self._settled.standing = True, self._standing(measure, score)
        if self._step not in self._folder.checkpoint_steps():
            if self._beats_the_best:
                self._check_not_replaced()
                self._save_checkpoint()
            return
        self._folder.amend_checkpoint(self._settled)
        if self._step in (best := self._folder.best_steps()):
            self._folder.prune(self._spec.checkpoints_kept)
            self._events.append(BestChanged(kept_steps=self._folder.checkpoint_steps(), best_steps=best))


def _measure_of(reward: RewardSpec) -> str:
    """By its content, so that scores compare in a fork, after a switch back, or once a judge's budget is raised."""
    unlocated = reward.with_judges(lambda judge: Judge.model_validate(judge.model_dump(exclude=set(ENDPOINT_SETTINGS))))
    return hashlib.sha256(unlocated.model_dump_json().encode()).hexdigest()


def scoring_errors(groups: Iterable[Group]) -> Counter[str | None]:
    results = (rollout.result for group in groups for rollout in group.rollouts if rollout.result)
    return Counter(result.error for result in results if result.value is None)
