from collections.abc import Sequence
from random import Random
from typing import Any, Literal

from rewards.context import StepContext
from workers.episodes import Table
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.slot import Ending, RolloutStrategy
from workers.rewritten import rewritten
from workers.types import Group, Policy, Prompt, Request, Rollout, Sampling, Turn, takes_finishing


class Independent(RolloutStrategy):
    """Each rollout of a group is sampled by itself, from the prompt to the end of its episode.

    All turns of a rollout, the environment's included, share the one limit on new tokens.
    """

    title = "Independent samples"

    kind: Literal["independent"] = "independent"

    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]:
        # Not `self.stream`: in a subclass with a `collect` of its own, that leads back here.
        return Independent.stream(self, prompts, policy, environment, sampling, context, None)

    def stream(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
        ending: Ending | None,
    ) -> list[Group]:
        if type(environment) is SingleTurn:
            groups = [open_group(prompt, policy, sampling.samples_per_prompt) for prompt in prompts]
            reply_once([(group, one) for group in groups for one in group.rollouts], policy, sampling, context, ending)
            return groups
        table, groups, plays = Table(policy, environment, sampling.temperature, context), [], []
        for prompt in prompts:
            # A group meets the same luck, and every evaluation the same games.
            seed = context.random.getrandbits(32) if context.training else prompt.index
            posed = environment.pose(prompt.example, Random(f"pose {seed}"), context)
            groups.append(group := open_group(rewritten(prompt, posed), policy, sampling.samples_per_prompt))
            for rollout in group.rollouts:
                rollout.episode_seed = seed
                plays.append(table.seat(group, rollout, sampling.tokens_for(prompt)))
        table.play_out(plays, ending)
        return groups


def open_group(prompt: Prompt, policy: Policy, size: int) -> Group:
    return Group(prompt, policy.encode_prompt(prompt.example.prompt), [Rollout() for _ in range(size)])


def reply_once(
    empty: Sequence[tuple[Group, Rollout]],
    policy: Policy,
    sampling: Sampling,
    context: StepContext,
    ending: Ending | None = None,
) -> None:
    """Fills each rollout with one reply to its group's prompt."""

    def take(place: int, turn: Turn) -> None:
        group, rollout = empty[place]
        if not rollout.turns:
            rollout.turns, rollout.truncated = [turn], not turn.ended
            if ending:
                ending(group, rollout)

    if not empty:
        return
    requests = [Request(group.prompt_ids, sampling.tokens_for(group.prompt)) for group, _ in empty]
    options: dict[str, Any] = {"finishing": take} if ending and takes_finishing(policy.generate) else {}
    turns = policy.generate(requests, sampling.temperature, context.random.getrandbits(32), **options)
    for place, turn in zip(range(len(empty)), turns, strict=True):
        take(place, turn)
