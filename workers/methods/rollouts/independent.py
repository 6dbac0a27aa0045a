from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rewards.context import StepContext
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.environments.slot import Environment, Episode
from workers.methods.rollouts.slot import Ending, RolloutStrategy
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
        groups = [
            Group(
                prompt,
                policy.encode_prompt(prompt.example.prompt),
                [Rollout() for _ in range(sampling.samples_per_prompt)],
            )
            for prompt in prompts
        ]
        playing = [
            _Play(group, rollout, environment.start(group.prompt.example), sampling.max_new_tokens)
            for group in groups
            for rollout in group.rollouts
        ]
        # Another environment's episodes may share state, so they are stepped in order, between rounds.
        as_they_end = ending is not None and type(environment) is SingleTurn and takes_finishing(policy.generate)
        while playing:
            seed = context.random.getrandbits(32)
            playing = _play_round(playing, policy, sampling.temperature, seed, ending, as_they_end=as_they_end)
        return groups


def _play_round(
    playing: Sequence["_Play"],
    policy: Policy,
    temperature: float,
    seed: int,
    ending: Ending | None,
    *,
    as_they_end: bool,
) -> list["_Play"]:
    """A turn for each. Returns those in which the policy speaks again."""
    goes_on: dict[int, bool] = {}

    def take(place: int, turn: Turn) -> None:
        if place not in goes_on:
            play = playing[place]
            goes_on[place] = play.advance(turn, policy)
            if ending and not goes_on[place]:
                ending(play.group, play.rollout)

    requests = [Request(play.group.prompt_ids + play.rollout.token_ids, play.tokens_left) for play in playing]
    options: dict[str, Any] = {"finishing": take} if as_they_end else {}
    for place, turn in zip(range(len(playing)), policy.generate(requests, temperature, seed, **options), strict=True):
        take(place, turn)
    return [play for place, play in enumerate(playing) if goes_on[place]]


@dataclass
class _Play:
    group: Group
    rollout: Rollout
    episode: Episode
    tokens_left: int

    def advance(self, turn: Turn, policy: Policy) -> bool:
        """Add the policy's turn and the environment's answer. Returns whether the policy speaks again."""
        self.rollout.turns.append(turn)
        if not turn.ended:
            self.rollout.truncated = True
            return False
        messages = self.episode.step(turn.text).messages
        if not messages:
            return False
        observation = policy.observe(messages)
        self.tokens_left -= len(turn.token_ids) + len(observation.token_ids)
        if self.tokens_left <= 0:
            self.rollout.truncated = True
            return False
        self.rollout.turns.append(observation)
        return True
