"""The algorithm, top to bottom. Every choice in it is a method from the run's spec; the engine supplies the model."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from rewards.context import StepContext
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, Example
from workers.concealment import Concealed, without
from workers.head_start import HeadStart
from workers.hidden_audit import check_group
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.independent import Independent
from workers.methods.rollouts.slot import RolloutStrategy
from workers.spec import RunSpec
from workers.types import Group, Policy, Prompt, Rollout, Sampling, TokenLoss, Tokens

if TYPE_CHECKING:
    from torch import Tensor

# The cap on a token's importance weight, where the sampler is not the trainer's own model as it stands.
_SAMPLER_RATIO_CAP = 3.0


@dataclass(frozen=True)
class Share:
    """A rollout to learn from, and the weight of each of its tokens in the step's loss."""

    rollout: Rollout
    weight: float


@dataclass(frozen=True)
class Lesson:
    """The rollouts of one prompt that need a backward pass."""

    prompt_ids: list[int]
    shares: list[Share]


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
        kept: list[Group] = []
        dropped: list[Group] = []
        seconds_scoring = 0.0
        for _ in range(1 + spec.max_refills):
            draw = first or self.draw(examples, spec.prompts_per_step - len(kept), policy, context, context.step - 1)
            seconds_scoring += self.score_draw(draw)
            groups, first = draw.groups, None
            spec.curriculum.observe(groups, context)
            for group_filter in spec.filters:
                passed = group_filter.apply(groups, context)
                dropped += _mark_dropped(groups, passed, group_filter.title)
                groups = passed
            kept += groups
            if len(kept) >= spec.prompts_per_step:
                break

        spec.advantage.assign(kept, context)
        for shaper in spec.shapers:
            shaper.shape(kept, context)
        batch = Batch(context, kept + dropped, self._lessons(kept), seconds_scoring=seconds_scoring)
        if spec.hidden_reference:  # Last, so that no method can act on a hidden score.
            for group in batch.groups:
                check_group(spec, group, examples[group.prompt.index])
        return batch

    def answer(self, prompts: Sequence[Prompt], policy: Policy, context: StepContext) -> list[Group]:
        """One greedy, scored rollout for each prompt, as held-out evaluation wants."""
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
        spec = self.spec
        sampling = Sampling(spec.samples_per_prompt, spec.max_new_tokens, spec.temperature)
        prompts = spec.curriculum.draw(Concealed(examples, spec.hidden_columns), count, context)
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
        for group in groups:
            for rollout in group.rollouts:
                if rollout.weight_version is None:  # A strategy may bring back a rollout of an earlier step.
                    rollout.weight_version = weight_version
        return Draw(context, groups, head_start)

    def score_draw(self, draw: Draw) -> float:
        """Returns the seconds that it took, which is less by whatever the judges had done already."""
        started = time.perf_counter()
        with closing(draw.head_start):
            self.score(draw.groups, draw.context)
        return time.perf_counter() - started

    def score(self, groups: Sequence[Group], context: StepContext) -> None:
        completions = [
            CompletionGroup(group.prompt.example, [rollout.completion for rollout in group.rollouts])
            for group in groups
        ]
        scored = score_groups(self.reward, completions, context, may_fail=self.spec.measured_terms)
        for group, results in zip(groups, scored, strict=True):
            for rollout, result in zip(group.rollouts, results, strict=True):
                rollout.result = result

    def token_loss(self, tokens: Tokens, context: StepContext, *, separate_sampler: bool) -> TokenLoss:
        """Credit, then the loss, then the correction for the sampler, then the KL penalty."""
        credit_BT = self.spec.credit.weigh(tokens, context).detach()
        result = self.spec.loss.token_loss(replace(tokens, advantages_BT=tokens.advantages_BT * credit_BT), context)
        loss_BT, metrics = result.loss_BT, dict(result.metrics)

        one_step_old = self.spec.used("overlap") == "step"
        if separate_sampler or one_step_old:
            gap_BT = tokens.old_logprobs_BT - tokens.sampler_logprobs_BT
            metrics["sampler_gap"] = gap_BT.abs()
            importance_BT = gap_BT.exp().clamp(max=_SAMPLER_RATIO_CAP)
            if not self.spec.loss.corrects_for_sampler:
                loss_BT = loss_BT * importance_BT

        if self.spec.kl_weight and tokens.reference_logprobs_BT is not None:
            kl_BT = kl_estimate(tokens.logprobs_BT, tokens.reference_logprobs_BT)
            # The estimate holds for the present weights' own tokens.
            metrics["kl"] = kl_BT = kl_BT * importance_BT if one_step_old else kl_BT
            # The ratio makes the penalty's gradient that of the KL itself, not only of this estimate of it.
            loss_BT = loss_BT + self.spec.kl_weight * kl_BT * (tokens.logprobs_BT - tokens.old_logprobs_BT).exp()
        return TokenLoss(loss_BT * tokens.mask_BT, metrics)

    def _lessons(self, groups: Sequence[Group]) -> list[Lesson]:
        """Weigh the trainable rollouts; then leave out those whose gradient is known to be zero."""
        trainable = [rollout for group in groups for rollout in group.rollouts if rollout.trainable]
        token_count = sum(rollout.policy_token_count for rollout in trainable)
        skip_idle = self.spec.loss.vanishes_without_advantage and not self.spec.kl_weight

        def weight(rollout: Rollout) -> float:
            if self.spec.averaging == "token":
                return 1 / token_count
            length = rollout.policy_token_count if self.spec.averaging == "sequence" else self.spec.max_new_tokens
            return 1 / (len(trainable) * length)

        lessons = []
        for group in groups:
            shares = [
                Share(rollout, weight(rollout))
                for rollout in group.rollouts
                if rollout.trainable and (any(rollout.token_advantages) or not skip_idle)
            ]
            if shares:
                lessons.append(Lesson(group.prompt_ids, shares))
        return lessons


def kl_estimate(logprobs_BT: Tensor, reference_logprobs_BT: Tensor) -> Tensor:
    """Schulman's k3 estimate of KL(policy ‖ reference) from sampled tokens, which is never negative."""
    log_ratio_BT = reference_logprobs_BT - logprobs_BT
    return log_ratio_BT.exp() - log_ratio_BT - 1


def _mark_dropped(groups: Sequence[Group], passed: Sequence[Group], filter_title: str) -> list[Group]:
    surviving = {id(group.prompt) for group in passed}
    dropped = [group for group in groups if id(group.prompt) not in surviving]
    for group in dropped:
        for rollout in group.rollouts:
            rollout.excluded = f"The filter “{filter_title}” dropped its group."
    return dropped
