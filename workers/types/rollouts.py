"""What is sampled: turns, rollouts and groups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal

from rewards.episodes import shown_turn
from rewards.types import Completion, Example, RewardResult

# Rewards nearer than this differ only by rounding.
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Prompt:
    """An example drawn for a step, with its position in the dataset."""

    index: int
    example: Example
    changes: dict[str, Any] = field(default_factory=dict, compare=False)  # The pipeline notes them, for the record.
    max_new_tokens: int | None = None  # Where set, a limit below the run's.


# At one place of a reply: the sampler's likeliest tokens, each with its log-probability.
Likeliest = list[tuple[int, float]]


@dataclass(frozen=True)
class ToolCall:
    tool: str
    given: str
    result: str
    failed: bool = False


@dataclass
class Turn:
    """A stretch of a transcript, kept as the very tokens that were sampled or inserted."""

    token_ids: list[int]
    text: str
    by_policy: bool
    sampler_logprobs: list[float]
    ended: bool = True
    advantage: float | None = None  # Where set, it takes the place of the rollout's.
    token_advantages: list[float] | None = None  # Where set, they take the place of both.
    trained: list[bool] | None = None  # Where set, the only tokens of the policy's that reach the loss.
    likeliest: list[Likeliest] | None = None  # Only where a method needs them.
    reward: float | None = None  # What the environment gave for it.
    note: str = ""
    speaker: str = ""  # Who the environment spoke as.
    calls: list[ToolCall] = field(default_factory=list)  # Those whose results it holds.

    @property
    def role(self) -> str:
        return "assistant" if self.by_policy else self.speaker or "environment"

    @property
    def mask(self) -> list[bool]:
        return [self.by_policy] * len(self.token_ids) if self.trained is None else self.trained


@dataclass(frozen=True)
class Segment:
    """Tokens of a reply that were one side of an equal-length pair. Replies that share a beginning share these."""

    pair: int
    side: int
    start: int
    end: int


@dataclass(frozen=True)
class Update:
    """What a step's last update made of each token of a rollout."""

    credit: list[float]
    entropy: list[float]
    held_back: list[bool]  # By the loss's clip or mask.


# Why a rollout is in a group, other than that the policy has just answered the group's prompt with it.
Origin = Literal["", "stored", "replayed", "exploring", "continued", "copy"]


@dataclass
class Rollout:
    turns: list[Turn] = field(default_factory=list)
    truncated: bool = False
    result: RewardResult | None = None
    advantage: float = 0.0
    excluded: str = ""  # Why a filter took it out of the loss.
    hidden_score: float | None = None  # Set only once every method has had its turn.
    weight_version: int | None = None  # How many steps had trained the weights that wrote it.
    origin: Origin = ""  # One that has an origin is left out of charts and audits.
    sampler_unknown: bool = False  # It was not sampled from this prompt. The trainer's own probabilities stand in.
    imitated: bool = False  # Its loss is cross-entropy, whatever the run's loss.
    withdrawn: bool = False  # It leaves its group's baseline too.
    bonus: float = 0.0  # Added to its reward, for the estimator alone.
    segments: list[Segment] = field(default_factory=list)
    episode_seed: int = 0  # With its replies, this gives back any state of its episode.
    episode_return: float | None = None
    closing_reward: float | None = None  # Its reward without the episode's return, where its turns have rewards.
    failure: str = ""  # Of the environment, which leaves it unscored.
    update: Update | None = None

    @property
    def reward(self) -> float | None:
        return self.result.value if self.result else None

    def term(self, name: str) -> float | None:
        """Its score on one term. None where that is unscored, or does not apply."""
        score = self.result.terms.get(name) if self.result else None
        return score.value if score else None

    @property
    def trainable(self) -> bool:
        return self.reward is not None and not self.excluded

    @property
    def is_new(self) -> bool:
        """Whether the policy wrote it for this step, if only under another prompt or from a given beginning."""
        return self.origin in ("", "exploring", "continued")

    @property
    def token_ids(self) -> list[int]:
        return [token for turn in self.turns for token in turn.token_ids]

    @property
    def policy_token_count(self) -> int:
        return sum(len(turn.token_ids) for turn in self.turns if turn.by_policy)

    @property
    def replies(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.by_policy]

    @property
    def mask(self) -> list[bool]:
        return [trained for turn in self.turns for trained in turn.mask]

    @property
    def token_advantages(self) -> list[float]:
        return [advantage for turn in self.turns for advantage in self.advantages_in(turn)]

    def advantages_in(self, turn: Turn) -> list[float]:
        whole = self.advantage if turn.advantage is None else turn.advantage
        return turn.token_advantages or [whole] * len(turn.token_ids)

    def change_advantages(self, change: Callable[[float], float]) -> None:
        """Its own, and those of any turns and tokens that have theirs."""
        self.advantage = change(self.advantage)
        for turn in self.turns:
            if turn.advantage is not None:
                turn.advantage = change(turn.advantage)
            if turn.token_advantages:
                turn.token_advantages = list(map(change, turn.token_advantages))

    @property
    def completion(self) -> Completion:
        """The policy's last turn, which is what rewards score."""
        last = self.replies[-1]
        earlier = takewhile(lambda turn: turn is not last, self.turns)
        return Completion(
            last.text,
            self.policy_token_count,
            self.truncated,
            last.token_ids,
            self.episode_return,
            added=bool(self.origin),
            earlier=tuple(shown_turn(turn.role, turn.text, [call.result for call in turn.calls]) for turn in earlier),
        )


@dataclass
class Group:
    """The rollouts of one prompt."""

    prompt: Prompt
    prompt_ids: list[int]
    rollouts: list[Rollout]

    @property
    def rewards(self) -> list[float]:
        """The rewards of the rollouts that were scored."""
        return [one.reward for one in self.rollouts if one.reward is not None and not one.withdrawn]

    @property
    def tied(self) -> bool:
        """Whether no rollout beat another, which leaves nothing to learn from."""
        rewards = self.rewards
        return len(rewards) < 2 or max(rewards) - min(rewards) <= TIE_TOLERANCE

    def only(self, wanted: Callable[[Rollout], bool]) -> Group:
        """Itself, if every rollout is wanted."""
        kept = list(filter(wanted, self.rollouts))
        return self if len(kept) == len(self.rollouts) else replace(self, rollouts=kept)


def freshly_sampled(groups: Sequence[Group]) -> list[Group]:
    """With only the rollouts that say how the policy now answers."""
    return [group.only(lambda one: not one.origin) for group in drawn_groups(groups)]


def drawn_groups(groups: Sequence[Group]) -> list[Group]:
    """Without those that a method made besides the curriculum's."""
    return [group for group in groups if not all(one.origin for one in group.rollouts)]
