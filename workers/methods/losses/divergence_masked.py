from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, Needs
from workers.methods.losses.outcomes import Outcomes
from workers.methods.losses.slot import Loss
from workers.types import TokenLoss, Tokens

if TYPE_CHECKING:
    from torch import Tensor

_MOST_LIKELIEST = 20  # vLLM reports no more unless it is told to at its start.


class Bounded(Loss):
    """loss = −M·sg(min(π/μ, cap))·A·ln π, where M is 0 for a token that is too far gone and would go further."""

    corrects_for_sampler = True
    charts = {"divergence": "Of the policy from the sampler, a token.", "masked_share": "Tokens that it held back."}

    limit: float = Field(0.15, title="Divergence allowed", description="δ.", gt=0)
    cap: float = Field(20.0, title="Cap on the ratio", gt=0, json_schema_extra=ADVANCED)
    top_k: int = Field(
        20, title="Likeliest tokens to compare", description="K.", ge=1, le=_MOST_LIKELIEST, json_schema_extra=ADVANCED
    )

    def masked(self, tokens: Tokens, divergence_BT: Tensor, outwards_BT: Tensor) -> TokenLoss:
        """`outwards_BT` is positive where making the token likelier would add to the divergence."""
        held_back_BT = (divergence_BT > self.limit) & (tokens.advantages_BT * outwards_BT > 0)
        weight_BT = (tokens.logprobs_BT - tokens.sampler_logprobs_BT).detach().exp().clamp(max=self.cap)
        loss_BT = -weight_BT * ~held_back_BT * tokens.advantages_BT * tokens.logprobs_BT
        return TokenLoss(loss_BT, {"divergence": divergence_BT, "masked_share": held_back_BT.float()}, held_back_BT)


class DivergenceMasked(Bounded):
    """Bounds an update by how much probability has moved, not by a ratio, which over-restrains rare tokens.

    loss = −M·sg(min(π/μ, cap))·A·ln π, with μ the sampler's probability. M is 0 where the divergence is over its limit
    and A·(π − μ) > 0. A binary divergence sets the sampled token against all others. A top-K one also tells apart the
    sampler's K likeliest. It acts only where π and μ differ: with several updates a step, vLLM, or step overlap.
    """

    title = "Divergence mask"
    paper = "DPPO, arXiv:2602.04879"

    kind: Literal["divergence_masked"] = "divergence_masked"
    divergence: Literal["binary_tv", "binary_kl", "top_k_tv", "top_k_kl"] = Field(
        "binary_tv", title="Divergence", description="Total variation, or KL. For KL, allow about 0.05."
    )

    def needs(self) -> Needs:
        return Needs(top_k=self.top_k if self.divergence.startswith("top_k") else 0)

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        outcomes = Outcomes.of(tokens, with_top=bool(self.needs().top_k))
        divergence_BT = outcomes.kl() if self.divergence.endswith("kl") else outcomes.total_variation()
        return self.masked(tokens, divergence_BT, outcomes.sampled_gain())
