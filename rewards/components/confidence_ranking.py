from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.correctness import ConfidenceComponent
from rewards.derived import Scored
from rewards.types import Score

_UNSTATED = 0.5


class ConfidenceRanking(ConfidenceComponent):
    """Rewards a right reply, and penalises a wrong one, by how its confidence ranks in the whole step. The model learns
    to be more confident of right answers than of wrong ones, so that its unsure answers can be set aside.

    The n rollouts of all prompts are ranked from the least confident, k = 1 … n, and weigh α = Hₙ − Hₙ₋ₖ, where H is
    the harmonic number. Ties share their mean weight. The score is λα if right and −α if wrong. The wrong replies'
    weights, over n, are the area under the risk-coverage curve, which is charted as `aurc`. No confidence counts as
    0.5, so pair it with a term that asks for one.

    Only the order matters: the figures need not become calibrated. Turn off the scaling of advantages by the group's
    spread, which would undo the weights. Groups drawn to refill a step, and each batch of held-out answers, are ranked
    among themselves.
    """

    title = "Confidence ranks right above wrong"
    paper = "RLSR, arXiv:2607.03528"
    compares_completions = compares_groups = True

    kind: Literal["confidence_ranking"] = "confidence_ranking"
    right_weight: float = Field(
        1.0, title="Weight of a right reply (λ)", description="Against 1 for a wrong one of the same rank.", ge=0
    )

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        stated = [self.confidence(one) for one in batch]
        weights = rank_weights([_UNSTATED if confidence is None else confidence for confidence in stated])
        rights = [self.is_right(one) for one in batch]
        context.record("aurc", fmean(0 if right else weight for weight, right in zip(weights, rights, strict=True)))
        return [self._score(*each, len(batch)) for each in zip(stated, weights, rights, strict=True)]

    def _score(self, confidence: float | None, weight: float, right: bool, count: int) -> Score:
        said = "No confidence, taken as 50%" if confidence is None else f"{confidence:.0%} confident"
        explanation = f"{said}, and {'right' if right else 'wrong'}. Among {count:,}, its rank weighs {weight:.3g}."
        return Score(self.right_weight * weight if right else -weight, explanation)


def rank_weights(confidences: Sequence[float]) -> list[float]:
    of_ranks = accumulate(1 / left for left in range(len(confidences), 0, -1))
    tied = defaultdict(list)
    for confidence, weight in zip(sorted(confidences), of_ranks, strict=True):
        tied[confidence].append(weight)
    shared = {confidence: fmean(weights) for confidence, weights in tied.items()}
    return [shared[confidence] for confidence in confidences]
