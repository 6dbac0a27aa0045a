"""The sampler's and the policy's distributions at each token, reduced to a few outcomes and a tail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workers.types import Tokens

if TYPE_CHECKING:
    from torch import Tensor

# A tail is 1 less a sum, so anything smaller is rounding.
_LEAST_TAIL = 1e-6
_LEAST = 1e-30


@dataclass(frozen=True)
class Outcomes:
    """Probabilities of the sampled token, then of any likeliest others, and last of the tail."""

    sampler_BTO: Tensor
    policy_BTO: Tensor
    tail_size_BT: Tensor | int

    @classmethod
    def of(cls, tokens: Tokens, *, with_top: bool) -> Outcomes:
        sampled = tokens.sampler_logprobs_BT, tokens.logprobs_BT.detach()
        if not (with_top and (top := tokens.top)):
            return cls(_with_tail(sampled[0]), _with_tail(sampled[1]), 1)
        others_BTK = ~top.is_sampled_BTK
        return cls(
            _with_tail(sampled[0], top.sampler_logprobs_BTK.exp() * others_BTK),
            _with_tail(sampled[1], top.logprobs_BTK.exp() * others_BTK),
            (top.vocabulary - 1 - others_BTK.sum(-1)).clamp(min=1),
        )

    def sampled_gain(self) -> Tensor:
        return self.policy_BTO[..., 0] - self.sampler_BTO[..., 0]

    def total_variation(self) -> Tensor:
        return (self.policy_BTO - self.sampler_BTO).abs().sum(-1) / 2

    def kl(self) -> Tensor:
        ratio_BTO = self.sampler_BTO.clamp(min=_LEAST) / self.policy_BTO.clamp(min=_LEAST)
        return (self.sampler_BTO * ratio_BTO.log()).sum(-1)

    def kl_slope(self, *, spread_tail: bool) -> Tensor:
        """How fast the KL grows as the logits follow the gradient of the sampled token's log-probability."""
        parts_BTO = self.policy_BTO * (self.sampler_BTO - self.policy_BTO)
        tail_BT = parts_BTO[..., -1] / (self.tail_size_BT if spread_tail else 1)
        return self.sampled_gain() + parts_BTO[..., :-1].sum(-1) + tail_BT


def _with_tail(sampled_logprobs_BT: Tensor, others_BTK: Tensor | None = None) -> Tensor:
    count = 0 if others_BTK is None else others_BTK.shape[-1]
    outcomes_BTO = sampled_logprobs_BT.new_zeros(*sampled_logprobs_BT.shape, count + 2)
    outcomes_BTO[..., 0] = sampled_logprobs_BT.exp()
    if others_BTK is not None:
        outcomes_BTO[..., 1:-1] = others_BTK
    outcomes_BTO[..., -1] = (1 - outcomes_BTO.sum(-1)).clamp(min=_LEAST_TAIL)
    return outcomes_BTO
