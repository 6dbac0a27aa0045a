from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, Needs
from workers.methods.losses.divergence_masked import Bounded
from workers.methods.losses.outcomes import Outcomes
from workers.types import TokenLoss, Tokens


class PredictiveMask(Bounded):
    """Masks a token only if its update would really enlarge a divergence that is already too large.

    Over the sampler's K likeliest tokens, the sampled token k and the remaining tail, D = Σ μ·ln(μ/π), and its slope
    is Ḋ = (π_k − μ_k) + Σ π·(μ − π). A token is masked where D is over the limit and A·Ḋ > 0. The loss is otherwise
    the divergence mask's. A uniform tail spreads its mass over the rest of the vocabulary.
    """

    title = "Predictive divergence mask"
    paper = "Predictive divergence masks, arXiv:2607.10848"

    kind: Literal["predictive_mask"] = "predictive_mask"
    cap: float = Field(5.0, title="Cap on the ratio", gt=0, json_schema_extra=ADVANCED)
    tail: Literal["aggregated", "uniform"] = Field("aggregated", title="Tail", description="One outcome, or many.")

    def needs(self) -> Needs:
        return Needs(top_k=self.top_k)

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        outcomes = Outcomes.of(tokens, with_top=True)
        return self.masked(tokens, outcomes.kl(), outcomes.kl_slope(spread_tail=self.tail == "uniform"))
