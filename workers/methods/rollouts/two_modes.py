import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, LONG_TEXT
from rewards.types import Example
from workers.methods.advantages.turns import standardised
from workers.methods.base import CreditCard
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.independent import open_group, reply_once
from workers.methods.rollouts.slot import RolloutStrategy
from workers.prompting import with_system
from workers.rewritten import rewritten
from workers.rig import rig_of
from workers.types import Group, Policy, Prompt, Rollout, Sampling

if TYPE_CHECKING:
    from workers.spec import RunSpec


class TwoModes(RolloutStrategy):
    """Samples half of each group under a system prompt that asks for exploration, and rewards surprise only there.

    Every reply is trained on under both prompts. Under the normal one it has its advantage A. Under the exploring one,
    each token's b = −α·ln π(exploring) − (1 − α)·ln π(normal) is standardised over the group to z, and its advantage is
    A + clip(η·z, ±|A|/κ). The reward's chart is of the normal mode; `exploring_reward` is of the other.
    """

    title = "Normal and exploring modes"
    paper = "Policy Split, BITHLP/PolicySplit"
    single_turn_only = True
    borrows = True
    card = CreditCard(
        "Nothing about the reward: it is a bonus for tokens that both modes found unlikely.",
        "The policy's own probabilities, under each prompt.",
        "The exploring mode's entropy does not rise above the normal one's.",
    )
    charts = {
        "exploring_reward": "Of replies sampled in that mode.",
        "exploring_entropy": "Nats a token, in that mode.",
    }

    kind: Literal["two_modes"] = "two_modes"
    system: str = Field(
        "Explore. Try an approach that you would not usually take.",
        title="System prompt for exploring",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    strength: float = Field(0.1, title="Strength of the bonus", description="η.", ge=0)
    own_share: float = Field(
        0.5, title="Share of its own surprise", description="α.", ge=0, le=1, json_schema_extra=ADVANCED
    )
    damping: float = Field(
        2.0, title="Damping", description="κ. Above 1, no advantage changes sign.", gt=0, json_schema_extra=ADVANCED
    )

    def extra_context(self, spec: "RunSpec") -> int:
        return len(self.system.encode()) + 32

    def at_its_longest(self, example: Example) -> Example:
        return with_system(example, self.system)

    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]:
        half = sampling.samples_per_prompt // 2
        groups = [open_group(prompt, policy, sampling.samples_per_prompt - half) for prompt in prompts]
        exploring = [open_group(self._exploring(prompt), policy, half) for prompt in prompts]
        reply_once([(group, one) for group in groups + exploring for one in group.rollouts], policy, sampling, context)
        for group, other in zip(groups, exploring, strict=True):
            group.rollouts += [replace(one, origin="exploring", sampler_unknown=True) for one in other.rollouts]
        return groups

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        for rollout in (one for group in groups for one in group.rollouts if one.origin == "exploring"):
            if rollout.reward is not None:
                context.record("exploring_reward", rollout.reward)
            for logprob in rollout.turns[0].sampler_logprobs:
                context.record("exploring_entropy", -logprob)

    def derive(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        policy = rig_of(context).policy
        # With no advantage there is no bonus either.
        pairs = [
            (group, self._mirror(group, policy)) for group in groups if any(one.advantage for one in group.rollouts)
        ]
        replies = [(mode.prompt_ids, one.token_ids) for pair in pairs for mode in pair for one in mode.rollouts]
        logprobs = iter(policy.logprobs(replies) if replies else ())
        for pair in pairs:
            normal, exploring = ([value for _ in mode.rollouts for value in next(logprobs)] for mode in pair)
            surprises = [
                -self.own_share * own - (1 - self.own_share) * other
                for own, other in zip(exploring, normal, strict=True)
            ]
            self.reward_surprise(pair[1].rollouts, surprises)
        return [mirror for _, mirror in pairs]

    def reward_surprise(self, rollouts: Sequence[Rollout], surprises: Sequence[float]) -> None:
        """`surprises` has a number for each token of each rollout, in order."""
        standing = iter(standardised(surprises))
        for rollout in rollouts:
            bounded = [(given, abs(given) / self.damping) for given in rollout.token_advantages]
            rollout.turns[0].token_advantages = [
                given + max(-bound, min(bound, self.strength * next(standing))) for given, bound in bounded
            ]

    def _exploring(self, prompt: Prompt) -> Prompt:
        return rewritten(prompt, with_system(prompt.example, self.system))

    def _mirror(self, group: Group, policy: Policy) -> Group:
        mirror = open_group(self._exploring(group.prompt), policy, 0)
        mirror.rollouts = [
            replace(one, turns=copy.deepcopy(one.turns), origin="copy", sampler_unknown=not one.sampler_unknown)
            for one in group.rollouts
        ]
        return mirror
