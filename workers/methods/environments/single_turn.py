from typing import Literal

from rewards.types import Example
from workers.methods.environments.slot import Environment, Episode, Observation


class SingleTurn(Environment):
    """The model replies once."""

    title = "Single turn"
    multi_turn = False

    kind: Literal["single_turn"] = "single_turn"

    def at_its_longest(self, example: Example) -> Example:
        return example

    def start(self, example: Example) -> Episode:
        return _OneReply()


class _OneReply:
    def step(self, reply: str) -> Observation:
        return Observation()
