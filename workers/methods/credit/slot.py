from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from rewards.context import StepContext
from rewards.registry import Registry
from workers.methods.base import TrainingMethod
from workers.types import Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Credit(TrainingMethod):
    """Shares a rollout's advantage among its tokens."""

    @abstractmethod
    def weigh(self, tokens: Tokens, context: StepContext) -> Tensor:
        """A weight per token, which multiplies the advantage. No gradient flows through it."""

    def measure(self, tokens: Tokens, weights_BT: Tensor) -> dict[str, Tensor]:
        """Numbers for each token, whose means are charted."""
        return {}


CREDITS = Registry(Credit, "workers.methods.credit")
