"""The algorithm, top to bottom. Every choice in it is a method from the run's spec; the engine supplies the model."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from rewards.combining import combiner
from rewards.context import StepContext
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, Example, RewardResult, Score
from workers.concealment import Concealed, without
from workers.head_start import HeadStart
from workers.hidden_audit import check_group
from workers.lessons import Lesson, Share, imitation, lessons_from
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.independent import Independent
from workers.methods.rollouts.slot import RolloutStrategy
from workers.policy_view import LentPolicy
from workers.rewritten import changes_to
from workers.rig import Rig, rig_of
from workers.spec import RunSpec
from workers.token_loss import kl_estimate, loss_of
from workers.types import Group, OpenPolicy, Policy, Prompt, Sampling, TokenLoss, Tokens, drawn_groups, freshly_sampled

__all__ = ["Batch", "Draw", "Lesson", "Pipeline", "Share", "kl_estimate"]


@dataclass(frozen=True)
class Batch:
    context: StepContext
    groups: list[Group]  # All that were sampled, those that filters dropped included.
    lessons: list[Lesson]
    seconds_scoring: float = field(default=0.0, kw_only=True)


@dataclass(frozen=True)
class Draw:
    """Groups that are sampled but not yet scored. Remote judges may already be at work on them."""

    context: StepContext
    groups: list[Group]
    head_start: HeadStart


@dataclass(frozen=True)
class Pipeline:
    spec: RunSpec
    reward: RewardSpec

    def collect(
        self, examples: Sequence[Example], policy: Policy, context: StepContext, first: Draw | None = None
    ) -> Batch:
        """Draw, sample, score and filter until the step is full; then work out the advantages.

        `first` is the step's first draw, if it was made during the step before.
        """
        spec = self.spec
        rig = self._equip(examples, policy, context)
        kept: list[Group] = []
        dropped: list[Group] = []
        seconds_scoring, lacking = 0.0, spec.prompts_per_step
        for _ in range(1 + spec.max_refills):
            draw = first or self.draw(examples, lacking, policy, context, context.step - 1)
            sampled = _seconds_sampling(policy)  # What terms have a model write is counted as sampling.
            seconds_scoring += self.score_draw(draw) - (_seconds_sampling(policy) - sampled)
            groups, first = draw.groups, None
            seconds_scoring += self._follow_up(groups, context)
            spec.rollouts.observe(groups, context)
            spec.curriculum.observe(freshly_sampled(groups), context)
            for group_filter in spec.filters:
                passed = group_filter.apply(groups, context)
                dropped += _mark_dropped(groups, passed, group_filter.title)
                groups = passed
            kept += groups
            if (lacking := spec.prompts_per_step - len(drawn_groups(kept))) <= 0:
                break

        self._assign_advantages(kept, context)
        kept += spec.rollouts.derive(kept, context)
        lessons = self.lessons(kept) + imitation(rig.demonstrations)
        batch = Batch(context, kept + dropped, lessons, seconds_scoring=seconds_scoring)
        if spec.hidden_reference:  # Last, so that no method can act on a hidden score.
            for group in batch.groups:
                check_group(spec, group, examples[group.prompt.index])
        return batch

    def _equip(self, examples: Sequence[Example], policy: Policy, context: StepContext) -> Rig:
        spec = self.spec
        _lend(policy, context, training=True)
        context.max_new_tokens, context.temperature = spec.max_new_tokens, spec.temperature
        if context.rig is None:
            sampling = Sampling(spec.samples_per_prompt, spec.max_new_tokens, spec.temperature)
            visible = Concealed(examples, spec.hidden_columns)
            context.rig = Rig(cast(OpenPolicy, policy), visible, spec.environment, sampling, self.score)
        context.rig.score = self.score  # A step that was sampled ahead may have had another reward in view.
        return rig_of(context)

    def _follow_up(self, groups: Sequence[Group], context: StepContext) -> float:
        """The strategy adds to groups, now that it knows their scores. Returns the seconds spent scoring them."""
        strategy, seconds = self.spec.rollouts, 0.0

        def scored(grown: list[Group]) -> list[Group]:
            nonlocal seconds
            if grown:
                _date(grown, context.step - 1)
                again = list(groups) if any(term.compares_groups for term in self.reward.terms) else grown
                seconds += self.score_draw(Draw(context, again, HeadStart(None, context)))
            return grown

        growing = list(groups)
        while growing:
            growing = scored(strategy.control(growing, context))
        scored(strategy.replay(groups, context))
        return seconds

    def _assign_advantages(self, groups: Sequence[Group], context: StepContext) -> None:
        compared = [group.only(lambda one: not one.withdrawn) for group in groups]
        for shaper in self.spec.shapers:
            shaper.prepare(compared, context)
        with _bonuses_as_reward(compared):
            self.spec.advantage.assign(compared, context)
        for shaper in self.spec.shapers:
            shaper.shape(compared, context)

    def answer(self, prompts: Sequence[Prompt], policy: Policy, context: StepContext) -> list[Group]:
        """One greedy, scored rollout for each prompt, as held-out evaluation wants."""
        _lend(policy, context, training=False)
        greedy = Sampling(samples_per_prompt=1, max_new_tokens=self.spec.max_new_tokens, temperature=0.0)
        visible = [replace(prompt, example=without(prompt.example, self.spec.hidden_columns)) for prompt in prompts]
        version = context.step if self.spec.objective.trains else None
        draw = self.sample(Independent(), visible, policy, self.spec.environment, greedy, context, version)
        self.score_draw(draw)
        for group, prompt in zip(draw.groups, prompts, strict=True):
            check_group(self.spec, group, prompt.example)
        return draw.groups

    def draw(
        self, examples: Sequence[Example], count: int, policy: Policy, context: StepContext, weight_version: int
    ) -> Draw:
        spec, rig = self.spec, self._equip(examples, policy, context)
        visible, sampling = rig.examples, rig.sampling
        drawn = spec.curriculum.draw(visible, count, context)
        prompts = [replace(prompt, changes=changes_to(visible[prompt.index], prompt.example)) for prompt in drawn]
        return self.sample(spec.rollouts, prompts, policy, spec.environment, sampling, context, weight_version)

    def sample(
        self,
        strategy: RolloutStrategy,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
        weight_version: int | None,
    ) -> Draw:
        """Unless overlap is off, remote judges hear of each rollout as it ends."""
        head_start = HeadStart(None if self.spec.used("overlap") == "none" else self.reward, context)
        with head_start.closed_on_error():
            if head_start.is_useful:
                groups = strategy.stream(prompts, policy, environment, sampling, context, head_start.rollout_ended)
                head_start.groups_ended(groups)
            else:
                groups = strategy.collect(prompts, policy, environment, sampling, context)
        _date(groups, weight_version)
        return Draw(context, groups, head_start)

    def score_draw(self, draw: Draw) -> float:
        """Returns the seconds that it took, which is less by whatever the judges had done already."""
        started = time.perf_counter()
        with closing(draw.head_start):
            self.score(draw.groups, draw.context)
        return time.perf_counter() - started

    def score(self, groups: Sequence[Group], context: StepContext) -> None:
        completions = [
            CompletionGroup(
                group.prompt.example, [rollout.completion for rollout in group.rollouts], index=group.prompt.index
            )
            for group in groups
        ]
        scored = score_groups(self.reward, completions, context, may_fail=self.spec.measured_terms)
        for group, results in zip(groups, scored, strict=True):
            for rollout, result in zip(group.rollouts, results, strict=True):
                rollout.result = RewardResult(None, result.terms, rollout.failure) if rollout.failure else result
                # A return that is given to no turn stays in what the last turn gets.
                if rollout.reward is not None and any(turn.reward is not None for turn in rollout.turns):
                    rollout.closing_reward = self._without_return(result)

    def _without_return(self, result: RewardResult) -> float:
        returns = {term.name: Score(0.0) for term in self.reward.terms if term.needs().episodes}
        return combiner(self.reward, self.spec.measured_terms)(result.terms | returns).value or 0.0

    def token_loss(self, tokens: Tokens, context: StepContext, *, separate_sampler: bool) -> TokenLoss:
        return loss_of(self.spec, tokens, context, separate_sampler=separate_sampler)

    def lessons(self, groups: Sequence[Group]) -> list[Lesson]:
        return lessons_from(self.spec, groups)


def _lend(policy: Policy, context: StepContext, *, training: bool) -> None:
    context.policy, context.training = LentPolicy(policy, context.random), training


def _date(groups: Sequence[Group], weight_version: int | None) -> None:
    for group in groups:
        for rollout in group.rollouts:
            if rollout.weight_version is None and rollout.origin != "stored":  # A replayed one has its own.
                rollout.weight_version = weight_version


@contextmanager
def _bonuses_as_reward(groups: Sequence[Group]) -> Iterator[None]:
    """Only meanwhile, so that what is shown and audited stays the reward's own score."""
    given = [(one, one.result) for group in groups for one in group.rollouts if one.bonus and one.result]
    for rollout, result in given:
        rollout.result = result if result.value is None else replace(result, value=result.value + rollout.bonus)
    try:
        yield
    finally:
        for rollout, result in given:
            rollout.result = result


def _seconds_sampling(policy: Policy) -> float:
    return getattr(policy, "seconds_sampling", 0.0)


def _mark_dropped(groups: Sequence[Group], passed: Sequence[Group], filter_title: str) -> list[Group]:
    surviving = {id(group.prompt) for group in passed}
    dropped = [group for group in groups if id(group.prompt) not in surviving]
    for group in dropped:
        for rollout in group.rollouts:
            rollout.excluded = f"The filter “{filter_title}” dropped its group."
    return dropped
