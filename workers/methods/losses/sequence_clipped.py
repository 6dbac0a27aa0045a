from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.losses.clipped import clipped_objective
from workers.methods.losses.slot import Loss
from workers.types import TokenLoss, Tokens

if TYPE_CHECKING:
    from workers.spec import RunSpec

_LARGEST_LOG_RATIO = 50.0  # A long reply's product would overflow.


class SequenceClipped(Loss):
    """Clips whole replies rather than tokens, which is steadier on long ones. It acts only with several updates a step.

    A reply's ratio is the geometric mean of its tokens' ratios (GSPO), or their product (RLOO). Each token still takes
    its own advantage, so it combines with credit for turns and tokens.
    """

    title = "Clipped by sequence"
    paper = "GSPO, arXiv:2507.18071"

    kind: Literal["sequence_clipped"] = "sequence_clipped"
    ratio: Literal["mean", "product"] = Field("mean", title="A reply's ratio", description="Of its tokens' ratios.")
    clip_low: float = Field(3e-4, title="Lower clip", gt=0, le=1)
    clip_high: float = Field(4e-4, title="Upper clip", gt=0)

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        if self.ratio == "product" and spec.averaging != "sequence":
            yield "averaging", "A product of ratios already grows with a reply's length. Average by sequence."

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        logprobs_BT, length_B1 = tokens.logprobs_BT, tokens.mask_BT.sum(1, keepdim=True).clamp(min=1)
        power_B1 = length_B1 if self.ratio == "product" else 1
        mean_B1 = ((logprobs_BT - tokens.old_logprobs_BT) * tokens.mask_BT).sum(1, keepdim=True).detach() / length_B1
        # The value is the reply's ratio, and the gradient each token's own.
        slope_BT = 1 + power_B1 * (logprobs_BT - logprobs_BT.detach())
        ratio_BT = (power_B1 * mean_B1).clamp(max=_LARGEST_LOG_RATIO).exp() * slope_BT
        return clipped_objective(ratio_BT, tokens.advantages_BT, self.clip_low, self.clip_high)
