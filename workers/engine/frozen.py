"""Attempts that use a model without training it: sampling, embedding and held-out scoring."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rewards import local_models
from rewards.context import MethodStates, StepContext
from rewards.readiness import require_ready
from rewards.refusals import Refusal
from rewards.types import RewardResult
from workers.concealment import without
from workers.engine.course import Course
from workers.engine.frozen_policy import frozen_policy
from workers.engine.hidden_states import pooled_states
from workers.engine.preparation import describe_setup, fit_held_out, fit_training, load_for_run
from workers.events import Event, Started
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.hidden_audit import audit_metrics, check_group
from workers.journal import Journal
from workers.methods.objectives.frozen import Embed, Sample
from workers.metrics import rollout_metrics
from workers.pipeline import Pipeline
from workers.policy_view import LentPolicy
from workers.rows import question_in
from workers.spec import RunSpec
from workers.types import Group, Policy, Prompt, Request, Rollout

_UNSCORED_ADVICE = "Mend the cause and try again. The steps that went unscored will be done again."


class Frozen(Course):
    """A checkpoint holds no weights, only how far the run has got."""

    _setup: dict[str, str]

    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        try:
            if self._job.reward:
                require_ready(self._job.reward)
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Then resume.") from None

    @abstractmethod
    def _do_step(self, positions: range) -> tuple[dict[str, float], list[Group] | None]: ...

    def _work(self) -> None:
        if self._step:
            self._report_checkpoint()
        self._events.append(Started(from_step=self._step, setup=self._setup))
        size = self._spec.prompts_per_step
        while self._step < self._spec.steps:
            self.heed_commands()
            started = time.perf_counter()
            metrics, groups = self._do_step(range(self._step * size, (self._step + 1) * size))
            self._check_not_replaced()
            self._settled.step += 1
            self._report_step(time.perf_counter() - started, metrics, groups)
            if self._job.reward and (failure := self._unscored_failure(groups or [], _UNSCORED_ADVICE)):
                raise failure
            self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        """Steps that a failing reward left unscored are not saved until it recovers, so a retry does them again."""
        if not self._unscored_steps or self._step == self._spec.steps:
            super()._save_checkpoint()

    def _write_checkpoint(self) -> Path:
        written = self._folder.scratch_path(self._number) / "checkpoint"
        written.mkdir(parents=True, exist_ok=True)
        return written


class AnsweringAttempt(Frozen):
    """Each step answers some examples, and scores the answers if the run has a reward."""

    _examples: ExampleFile

    @abstractmethod
    def _indices(self, positions: range) -> list[int]:
        """The examples to answer, for these places in the pass."""

    @abstractmethod
    def _sample(self, prompts: Sequence[Prompt], context: StepContext) -> list[Group]: ...

    def _do_step(self, positions: range) -> tuple[dict[str, float], list[Group]]:
        spec, states = self._spec, MethodStates(self._settled.method_states)
        context = StepContext(self._step + 1, spec.seed, states, self._spending.ledger)
        whole = {at: self._examples[at] for at in self._indices(positions)}
        groups = self._sample([Prompt(at, without(whole[at], spec.hidden_columns)) for at in whole], context)
        if self._job.reward and groups:
            self._spending.begin_step()
            Pipeline(spec, self._job.reward).score(groups, context)
            self._spending.settle()
        for group in groups:
            check_group(spec, group, whole[group.prompt.index])
        self._settled.method_states = states.dump()
        metrics = rollout_metrics(groups) | audit_metrics(groups) | self._spending.metrics()
        if not self._job.reward:
            metrics.pop("unscored_share", None)
        return metrics, groups


class SamplingAttempt(AnsweringAttempt):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        loaded = load_for_run(folder, self._spec, events.append)
        fitted = fit_training(folder, self._spec, loaded, events.append)
        self._examples = ExampleFile(folder.train_path)
        self._fitting = frozenset(fitted.examples.indices) if fitted.skipped else range(len(self._examples))
        self._policy, sampler = frozen_policy(self._spec, loaded, fitted, self.heed_commands, events.append, folder)
        self._settled.model_revision = loaded.revision
        self._setup = describe_setup(self._spec, loaded.revision, sampler=sampler)

    def _indices(self, positions: range) -> list[int]:
        return [at for at in positions if at in self._fitting]

    def _sample(self, prompts: Sequence[Prompt], context: StepContext) -> list[Group]:
        assert isinstance(self._spec.objective, Sample)
        return unscored_groups(self._policy, prompts, self._spec.objective.temperatures(), self._spec, context)


class EmbeddingAttempt(Frozen):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, Embed)
        self._examples = ExampleFile(folder.train_path)
        if self._spec.objective.states == "sentence":
            self._embed = partial(_sentence_vectors, self._spec.model)
        else:
            loaded = load_for_run(folder, self._spec, events.append)
            self._settled.model_revision = loaded.revision
            self._embed = partial(pooled_states, loaded, self._spec, self._spec.objective.states)
        self._setup = describe_setup(self._spec, self._settled.model_revision)

    def _do_step(self, positions: range) -> tuple[dict[str, float], None]:
        texts = [question_in(example) for example in self._examples[positions.start : positions.stop]]
        path = self._folder.vectors_path(self._step + 1)
        path.parent.mkdir(exist_ok=True)
        np.save(path, np.asarray(self._embed(texts), dtype=np.float32))
        return {}, None


class EvaluationAttempt(Frozen):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        loaded = load_for_run(folder, self._spec, events.append)
        held_out = fit_held_out(folder, self._spec, loaded, events.append)
        if held_out is None:
            raise RunFailure("There are no held-out examples to score.", "Choose a dataset that has some.")
        self._held_out = held_out.examples
        self._policy, sampler = frozen_policy(self._spec, loaded, held_out, self.heed_commands, events.append, folder)
        self._setup = describe_setup(self._spec, loaded.revision, sampler=sampler)

    def _do_step(self, positions: range) -> tuple[dict[str, float], None]:
        assert self._job.reward
        result = self._evaluate(Pipeline(self._spec, self._job.reward), self._held_out, self._policy)
        if result.unscored > self._spec.max_unscored_share * result.examples:
            errors = (rollout.error for group in result.groups for rollout in group.rollouts if rollout.error)
            count = f"{result.unscored:,} of the {result.examples:,} held-out examples"
            raise RunFailure(f"The reward could not score {count}. {next(errors, '')}", "Mend the cause and try again.")
        return {}, None


def unscored_groups(
    policy: Policy, prompts: Sequence[Prompt], temperatures: Sequence[float], spec: RunSpec, context: StepContext
) -> list[Group]:
    """Each prompt is answered once at each of the temperatures. Terms may then ask the same policy."""
    context.policy = LentPolicy(policy, context.random)
    groups = [Group(prompt, policy.encode_prompt(prompt.example.prompt), []) for prompt in prompts]
    requests = [
        Request(group.prompt_ids, spec.max_new_tokens, temperature) for group in groups for temperature in temperatures
    ]
    turns = iter(policy.generate(requests, temperatures[0], context.random.getrandbits(32)) if groups else ())
    for group in groups:
        replies = [next(turns) for _ in temperatures]
        group.rollouts = [Rollout([turn], not turn.ended, RewardResult(None, {})) for turn in replies]
    return groups


def _sentence_vectors(model: str, texts: Sequence[str]) -> list[list[float]]:
    try:
        return local_models.embed(model, texts)
    except Refusal as refusal:
        raise RunFailure(refusal.message, "Name a sentence embedder that this worker can load.") from None
