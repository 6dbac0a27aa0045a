from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.losses.slot import Loss
from workers.types import TokenLoss, Tokens


class CappedWeight(Loss):
    """Caps a token's importance weight rather than clipping its gradient, so that a rare token goes on being learned.

    loss = −sg(min(r, cap))·A·ln π, where r is the token's probability now over that before the step's first update.
    """

    title = "Capped weight"
    paper = "CISPO, in MiniMax-M1, arXiv:2506.13585"
    charts = {"capped_share": "Tokens whose weight reached the cap."}

    kind: Literal["capped_weight"] = "capped_weight"
    cap: float = Field(5.0, title="Cap", gt=0)

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        ratio_BT = (tokens.logprobs_BT - tokens.old_logprobs_BT).detach().exp()
        loss_BT = -ratio_BT.clamp(max=self.cap) * tokens.advantages_BT * tokens.logprobs_BT
        return TokenLoss(loss_BT, {"capped_share": (ratio_BT > self.cap).float()})
