from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from workers.methods.objectives.offline import Imitation
from workers.methods.stages.replies import reaches

if TYPE_CHECKING:
    from torch import Tensor


class Rift(Imitation):
    """Learns to write the correct replies, and makes the wrong ones less likely by a loss that is bounded.

    loss = −r·log π(reply) where r > 0, and otherwise −r·π(reply). A correct reply has r = 1.
    """

    title = "RIFT"
    paper = "Reward-informed fine-tuning, arXiv:2601.09253"
    reads_rewards = True

    kind: Literal["rift"] = "rift"
    threshold: float = Field(1.0, title="Correct from", description="The lowest reward of a correct reply.")
    negative_reward: float = Field(-0.2, title="Reward of a wrong reply", description="A correct one has 1.", le=0)
    normalise_length: bool = Field(
        False,
        title="Normalise by length",
        description="Takes a wrong reply's probability per token. That of a whole long reply is too small to act.",
    )

    def coefficients(self, rewards: Sequence[float]) -> list[float]:
        return [1.0 if reaches(reward, self.threshold) else self.negative_reward for reward in rewards]

    def reply_loss(self, logprobs_BT: Tensor, mask_BT: Tensor, coefficients_B: Tensor) -> Tensor:
        logprob_B = (logprobs_BT * mask_BT).sum(-1)
        probability_B = (logprob_B / mask_BT.sum(-1) if self.normalise_length else logprob_B).exp()
        return -coefficients_B * logprob_B.where(coefficients_B > 0, probability_B)
