from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from workers.methods.objectives.offline import Imitation
from workers.methods.stages.replies import reaches


class Rft(Imitation):
    """Learns to write the correct replies, and leaves the others out.

    loss = −log π(reply | prompt) where the reward reaches the threshold, and otherwise 0.
    """

    title = "RFT"
    paper = "Rejection sampling fine-tuning, arXiv:2308.01825"
    reads_rewards = True

    kind: Literal["rft"] = "rft"
    threshold: float = Field(1.0, title="Correct from", description="The lowest reward of a correct reply.")

    def coefficients(self, rewards: Sequence[float]) -> list[float]:
        return [float(reaches(reward, self.threshold)) for reward in rewards]
