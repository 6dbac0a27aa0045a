from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from workers.methods.objectives.offline import Preference

if TYPE_CHECKING:
    from torch import Tensor


class Dpo(Preference):
    """Makes each chosen reply more likely than the rejected one, as measured against the starting model.

    loss = −log σ(β·(Δchosen − Δrejected)) + α·(mean NLL of the chosen tokens), where Δ = log π − log π_ref.
    """

    title = "DPO"
    paper = "Direct preference optimization, arXiv:2305.18290"
    engine = "workers.engine.preference:DpoAttempt"

    kind: Literal["dpo"] = "dpo"
    beta: float = Field(0.1, title="Beta", description="Higher holds the model nearer to where it started.", gt=0)
    nll_weight: float = Field(
        0.0, title="NLL weight", description="Adds SFT on the chosen replies, so that they stay likely.", ge=0
    )

    def measure(self, logprobs_B2: Tensor, reference_B2: Tensor, pairs: int, chosen_tokens: int) -> dict[str, Tensor]:
        """These pairs' share of a step's loss and metrics. Columns are chosen, rejected; the counts are the step's."""
        chosen_gain_B, rejected_gain_B = (logprobs_B2 - reference_B2).unbind(-1)
        margins_B = self.beta * (chosen_gain_B - rejected_gain_B)
        chosen, rejected = logprobs_B2.sum(0)
        measured = self.measure_margins(margins_B, pairs)
        return measured | {
            "loss": measured["loss"] - self.nll_weight * chosen / chosen_tokens,
            "nll": -chosen / chosen_tokens,
            "chosen_logprob": chosen / pairs,
            "rejected_logprob": rejected / pairs,
        }
