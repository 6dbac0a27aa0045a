from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from workers.methods.objectives.offline import Imitation


class OfflineGrpo(Imitation):
    """Moves towards the stored replies that beat their prompt's mean reward, and away from the others.

    loss = −(r − mean r + offset)·log π(reply | prompt), with the mean over all the dataset's replies to the prompt.
    """

    title = "Offline GRPO"
    paper = "Weight-space geometry, arXiv:2606.23740"
    reads_rewards = True

    kind: Literal["offline_grpo"] = "offline_grpo"
    offset: float = Field(0.1, title="Offset", description="Added to every advantage, as a little SFT.", ge=0)

    def coefficients(self, rewards: Sequence[float]) -> list[float]:
        baseline = fmean(rewards)
        return [reward - baseline + self.offset for reward in rewards]
