from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.base import CreditCard
from workers.methods.credit.slot import Credit
from workers.types import Tokens

if TYPE_CHECKING:
    from torch import Tensor


class TailAware(Credit):
    """Gives less credit to a token that was improbable even for a place so uncertain, such as a slip in a good reply.

    With the token's probability π and the place's entropy H, risk = −ln π − H + ln α. Where it is positive, a positive
    advantage is multiplied by 1 − λ·(1 − exp(−risk)). Negative advantages are left whole.
    """

    title = "Tail-aware"
    paper = "TACO, xiuyilou/TACO"
    card = CreditCard(
        "How little a token had to do with its rollout's success.",
        "The policy's own probabilities. Nothing is replayed, so it is no causal claim.",
        "Replacing the tokens that it weighs down changes the reward as much as replacing others does.",
    )
    charts = {
        "credit_weight": "The mean over tokens. 1 is whole credit.",
        "risky_share": "Tokens whose risk is positive.",
    }

    kind: Literal["tail_aware"] = "tail_aware"
    alpha: float = Field(0.01, title="Strictness", description="α. Higher finds more tokens risky.", gt=0)
    strength: float = Field(0.9, title="Strength", description="λ: the most credit that is taken away.", ge=0, le=1)

    def weigh(self, tokens: Tokens, context: StepContext) -> Tensor:
        weights_BT = 1 + self.strength * (-self._risk(tokens).clamp(min=0)).expm1()
        return weights_BT.where(tokens.advantages_BT > 0, 1.0) * tokens.mask_BT

    def measure(self, tokens: Tokens, weights_BT: Tensor) -> dict[str, Tensor]:
        return {"credit_weight": weights_BT, "risky_share": (self._risk(tokens) > 0).float()}

    def _risk(self, tokens: Tokens) -> Tensor:
        return (math.log(self.alpha) - tokens.logprobs_BT - tokens.entropy_BT).detach()
