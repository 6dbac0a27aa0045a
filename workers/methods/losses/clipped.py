from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.losses.slot import Loss
from workers.types import TokenLoss, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Clipped(Loss):
    """The clipped objective of PPO and GRPO. Clipping acts only with more than one update per step.

    loss = −min(r·A, clip(r, 1 − low, 1 + high)·A), where r is the token's probability now over that when sampled.
    """

    title = "Clipped"
    paper = "DeepSeekMath, arXiv:2402.03300"

    kind: Literal["clipped"] = "clipped"
    clip_low: float = Field(0.2, title="Lower clip", gt=0, le=1)
    clip_high: float = Field(0.2, title="Upper clip", gt=0)

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        ratio_BT = (tokens.logprobs_BT - tokens.old_logprobs_BT).exp()
        return clipped_objective(ratio_BT, tokens.advantages_BT, self.clip_low, self.clip_high)


def clipped_objective(ratio_BT: "Tensor", advantages_BT: "Tensor", low: float, high: float) -> TokenLoss:
    plain_BT, clipped_BT = ratio_BT * advantages_BT, ratio_BT.clamp(1 - low, 1 + high) * advantages_BT
    held_back_BT = clipped_BT < plain_BT
    return TokenLoss(-plain_BT.minimum(clipped_BT), {"clipped_share": held_back_BT.float()}, held_back_BT)
