from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.losses.slot import Loss
from workers.types import TokenLoss, Tokens


class Rectified(Loss):
    """Weighs an improbable token by its own probability, so that a stored reply's odd wording cannot dominate a step.

    loss = −A·sg(c)·ln p, where c is 1 if the token's probability p is above the threshold, and otherwise p. It has no
    importance ratio and no clip.
    """

    title = "Rectified likelihood"
    paper = "GFT, ZJU-OmniAI/GFT"
    corrects_for_sampler = True  # It is meant to go without.
    charts = {"rectified_share": "Tokens under the threshold."}

    kind: Literal["rectified"] = "rectified"
    threshold: float = Field(0.1, title="Threshold", description="τ.", ge=0, le=1)

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        probability_BT = tokens.logprobs_BT.detach().exp()
        is_low_BT = probability_BT <= self.threshold
        loss_BT = -tokens.advantages_BT * probability_BT.where(is_low_BT, 1.0) * tokens.logprobs_BT
        return TokenLoss(loss_BT, {"rectified_share": is_low_BT.float()})
