from dataclasses import replace
from typing import Literal

from rewards.context import StepContext
from workers.methods.losses.capped_weight import CappedWeight
from workers.types import TokenLoss, Tokens


class SamplerWeighted(CappedWeight):
    """A capped weight that is taken against the sampler itself, so that one ratio also covers its gap from the trainer.

    loss = −sg(min(π/μ, cap))·A·ln π, where μ is the probability with which the token was sampled.
    """

    title = "Capped weight, against the sampler"
    paper = "Ring-Zero, arXiv:2607.12395"
    corrects_for_sampler = True

    kind: Literal["sampler_weighted"] = "sampler_weighted"  # type: ignore[assignment]

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        return super().token_loss(replace(tokens, old_logprobs_BT=tokens.sampler_logprobs_BT), context)
