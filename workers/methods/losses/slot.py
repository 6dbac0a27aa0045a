from abc import abstractmethod
from typing import ClassVar

from rewards.context import StepContext
from rewards.registry import Registry
from workers.methods.base import TrainingMethod
from workers.types import TokenLoss, Tokens


class Loss(TrainingMethod):
    """A loss per token. Masking, the KL penalty and averaging come afterwards, and are the same for every loss.

    Use the tensors' own methods rather than importing torch: the web process loads these classes for their forms.
    """

    # False for a loss with a term that acts without any advantage; then no rollout's backward pass is skipped.
    vanishes_without_advantage: ClassVar[bool] = True
    # True for a loss that already divides by the sampler's probability, which must not be corrected for twice.
    corrects_for_sampler: ClassVar[bool] = False

    @abstractmethod
    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss: ...


LOSSES = Registry(Loss, "workers.methods.losses")
