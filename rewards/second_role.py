"""A second adapter on the policy's base. A term has it write, and rewards what it wrote; the run then trains it."""

from collections.abc import Sequence
from typing import Protocol

from rewards.policy import Conversation
from rewards.types import CompletionGroup, RewardResult


class SecondRole(Protocol):
    policy_max_new_tokens: int  # For a term that has the policy answer again, on equal terms.

    def write(self, requests: Sequence[tuple[int, Conversation]], samples: int) -> list[CompletionGroup]:
        """So many replies to each, at the run's temperature. Each comes with its example's index."""

    def reward(self, written: CompletionGroup, results: Sequence[RewardResult]) -> None:
        """A result for each reply of a group that `write` gave. Only what is rewarded is learned from."""
