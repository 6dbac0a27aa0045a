from collections.abc import Sequence
from typing import Literal

from rewards.context import StepContext
from rewards.correctness import ConfidenceComponent
from rewards.derived import Scored
from rewards.types import Score


class ConfidenceCalibration(ConfidenceComponent):
    """How well the stated confidence foretold whether the reply is right, from 0 to 1. A reply earns most by stating
    its true chance of being right.

    Score = 1 − (c − y)², the complement of the Brier score, where y is 1 if the reply is right and otherwise 0. With no
    confidence it is 0. Sentence by sentence, c is their mean.

    A wrong answer at 0% scores 1, so give the correctness term at least this term's weight.
    """

    title = "Calibrated confidence"

    kind: Literal["confidence_calibration"] = "confidence_calibration"

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        return [self._score(one, context) for one in batch]

    def _score(self, one: Scored, context: StepContext) -> Score:
        confidence, right = self.confidence(one), self.is_right(one)
        if confidence is None:
            return Score(0.0, "It states no confidence.")
        context.record("stated_confidence", confidence)
        return Score(1 - (confidence - right) ** 2, f"{confidence:.0%} confident, and {'right' if right else 'wrong'}.")
