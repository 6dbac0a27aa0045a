from typing import Literal

from pydantic import Field

from rewards.answers.rated_claims import Scope, confidence_of, rated_claims
from rewards.component import CONFIDENCE, PointwiseComponent
from rewards.correctness import scope_setting
from rewards.types import Completion, Example, Score


class ConfidenceStated(PointwiseComponent):
    """1 if the reply says something and states a confidence that can be read, such as “Confidence: 80%”; otherwise 0.
    Ask for one in the prompt.

    `Confidence: 0.8`, `<confidence>80</confidence>`, `"confidence": 0.8`, `Confidence: 8/10` and `I am 80% sure` are
    all read, after any reasoning. A word such as “high” is not, nor is a figure beyond its scale, or a bare one above 1
    and up to 10. Sentence by sentence, each needs a labelled figure after it: `It is in Peru. (confidence: 0.7)`.

    The terms under “Right answer” that read a final answer pass over the confidence. A judge, a template or a Python
    grader sees the whole reply.
    """

    title = "Confidence is stated"
    family = CONFIDENCE
    can_be_rule = True

    kind: Literal["confidence_stated"] = "confidence_stated"
    scope: Scope = scope_setting()
    partial_credit: bool = Field(
        False, title="Partial credit", description="The share of sentences that have a confidence of their own."
    )

    def score(self, example: Example, completion: Completion) -> Score:
        claims = rated_claims(completion)
        if not claims:
            return Score(0.0, "The reply says nothing to be confident of.")
        if self.scope == "reply":
            confidence = confidence_of(completion, "reply")
            if confidence is None:
                return Score(0.0, "It states no confidence that can be read.")
            return Score(1.0, f"It states a confidence of {confidence:.0%}.")
        rated, total = sum(claim.confidence is not None for claim in claims), sum(claim.sentences for claim in claims)
        value = rated / total if self.partial_credit else float(rated == total)
        return Score(value, f"Sentences with a confidence of their own: {rated:,} of {total:,}.")
