from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from workers.methods.objectives.offline import Imitation

if TYPE_CHECKING:
    from torch import Tensor


class Dft(Imitation):
    """SFT in which each token counts by its own probability, so that very unlikely tokens pull less.

    loss = −Σₜ sg(πₜ)·log πₜ, where sg stops the gradient.
    """

    title = "DFT"
    paper = "Dynamic fine-tuning, arXiv:2508.05629"

    kind: Literal["dft"] = "dft"

    def reply_loss(self, logprobs_BT: Tensor, mask_BT: Tensor, coefficients_B: Tensor) -> Tensor:
        return super().reply_loss(logprobs_BT.detach().exp() * logprobs_BT, mask_BT, coefficients_B)
