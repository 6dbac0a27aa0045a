from abc import abstractmethod

from rewards.context import StepContext
from rewards.registry import Registry
from workers.methods.base import TrainingMethod
from workers.types import TokenLoss, Tokens


class Penalty(TrainingMethod):
    """A further loss for each token, which is added to whichever loss the run has and averaged with it.

    It acts without any advantage, so with one in use no rollout's backward pass is skipped.
    """

    @abstractmethod
    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss: ...


PENALTIES = Registry(Penalty, "workers.methods.penalties")
