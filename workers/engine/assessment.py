"""Attempts at an evaluation: every answer is scored and reported, none is only sampled for show."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from rewards.context import StepContext
from workers.adaptive_sampling import sample_adaptively
from workers.engine.frozen import AnsweringAttempt, unscored_groups
from workers.engine.frozen_policy import frozen_policy
from workers.engine.preparation import describe_setup, fit_split, load_for_run
from workers.events import Event
from workers.examples import ExampleFile
from workers.folder import RunFolder
from workers.journal import Journal
from workers.methods.objectives.assess import Assess
from workers.methods.rollouts.independent import Independent
from workers.policy_view import LentPolicy
from workers.types import Group, Prompt, Sampling


class Assessment(AnsweringAttempt):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, Assess)
        self._objective = self._spec.objective
        self._spec = self._spec.model_copy(update={"groups_kept": self._spec.prompts_per_step})
        self._examples = ExampleFile(self._path)

    @property
    def _path(self) -> Path:
        return self._folder.train_path if self._objective.split == "train" else self._folder.held_out_path

    @cached_property
    def _chosen(self) -> list[int]:
        return self._objective.positions(len(self._examples))

    @abstractmethod
    def _fits(self, index: int) -> bool: ...

    @abstractmethod
    def _draw(self, prompts: Sequence[Prompt], count: int, context: StepContext) -> list[Group]:
        """So many answers to each."""

    def _sample(self, prompts: Sequence[Prompt], context: StepContext) -> list[Group]:
        def one_round(unsettled: Sequence[Prompt]) -> list[Group]:
            self.heed_commands()
            return self._draw(unsettled, 1, context)

        if not self._objective.adaptive:
            return self._draw(prompts, self._objective.samples, context)
        assert self._job.reward
        return sample_adaptively(prompts, one_round, self._job.reward, self._objective.samples, self._objective.lead)

    def _indices(self, positions: range) -> list[int]:
        return list(filter(self._fits, self._chosen[positions.start : positions.stop]))


class ModelAssessment(Assessment):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        loaded = load_for_run(folder, self._spec, events.append, self._objective.revision)
        split = "training" if self._objective.split == "train" else "held-out"
        fitted = fit_split(self._path, split, self._spec, loaded, events.append)
        self._fitting = frozenset(fitted.examples.indices) if fitted.skipped else range(len(self._examples))
        self._policy, sampler = frozen_policy(self._spec, loaded, fitted, self.heed_commands, events.append, folder)
        self._settled.model_revision = loaded.revision
        self._setup = describe_setup(self._spec, loaded.revision, sampler=sampler)

    def _fits(self, index: int) -> bool:
        return index in self._fitting

    def _draw(self, prompts: Sequence[Prompt], count: int, context: StepContext) -> list[Group]:
        if self._spec.has_episodes:
            context.policy = LentPolicy(self._policy, context.random)
            sampling = Sampling(count, self._spec.max_new_tokens, self._objective.temperature)
            return Independent().collect(prompts, self._policy, self._spec.environment, sampling, context)
        temperatures = [self._objective.temperature] * count
        return unscored_groups(self._policy, prompts, temperatures, self._spec, context)
