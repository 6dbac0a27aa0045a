"""The algorithm, top to bottom. Every choice in it is a method from the run's spec; the engine supplies the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rewards.context import StepContext
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, Example
from workers.concealment import Concealed, without
from workers.hidden_audit import check_group
from workers.methods.rollouts.independent import Independent
from workers.spec import RunSpec
from workers.types import Group, Policy, Prompt, Rollout, Sampling, TokenLoss, Tokens

if TYPE_CHECKING:
    from torch import Tensor

# The cap on a token's importance weight, where the sampler is not the trainer's own model.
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


@dataclass(frozen=True)
class Pipeline:
    spec: RunSpec
    reward: RewardSpec

    def collect(self, examples: Sequence[Example], policy: Policy, context: StepContext) -> Batch:
        """Draw, sample, score and filter until the step is full; then work out the advantages."""
        spec = self.spec
        sampling = Sampling(spec.samples_per_prompt, spec.max_new_tokens, spec.temperature)
        visible = Concealed(examples, spec.hidden_columns)
        kept: list[Group] = []
        dropped: list[Group] = []
        for _ in range(1 + spec.max_refills):
            prompts = spec.curriculum.draw(visible, spec.prompts_per_step - len(kept), context)
            groups = spec.rollouts.collect(prompts, policy, spec.environment, sampling, context)
            self.score(groups, context)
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
        batch = Batch(context, kept + dropped, self._lessons(kept))
        if spec.hidden_reference:  # Last, so that no method can act on a hidden score.
            for group in batch.groups:
                check_group(spec, group, examples[group.prompt.index])
        return batch

    def answer(self, prompts: Sequence[Prompt], policy: Policy, context: StepContext) -> list[Group]:
        """One greedy, scored rollout for each prompt, as held-out evaluation wants."""
        greedy = Sampling(samples_per_prompt=1, max_new_tokens=self.spec.max_new_tokens, temperature=0.0)
        visible = [replace(prompt, example=without(prompt.example, self.spec.hidden_columns)) for prompt in prompts]
        groups = Independent().collect(visible, policy, self.spec.environment, greedy, context)
        self.score(groups, context)
        for group, prompt in zip(groups, prompts, strict=True):
            check_group(self.spec, group, prompt.example)
        return groups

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

        if separate_sampler:
            gap_BT = tokens.old_logprobs_BT - tokens.sampler_logprobs_BT
            metrics["sampler_gap"] = gap_BT.abs()
            if not self.spec.loss.corrects_for_sampler:
                loss_BT = loss_BT * gap_BT.exp().clamp(max=_SAMPLER_RATIO_CAP)

        if self.spec.kl_weight and tokens.reference_logprobs_BT is not None:
            metrics["kl"] = kl_BT = kl_estimate(tokens.logprobs_BT, tokens.reference_logprobs_BT)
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
