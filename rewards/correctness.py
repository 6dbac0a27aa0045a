"""Terms that take an earlier term's word for whether a reply is right."""

from typing import Any

from pydantic import Field

from rewards.answers.rated_claims import Scope, confidence_of
from rewards.component import CONFIDENCE
from rewards.derived import DerivedComponent, Scored
from rewards.registry import ADVANCED, TERM

_ROUNDING = 1e-9


def scope_setting() -> Any:
    return Field("reply", title="Confidence is stated for each", description="Sentences each end in their own figure.")


class ReadsCorrectness(DerivedComponent):
    correct: str = Field(
        title="Correctness term",
        description="The name of a check or judge above, which says whether the reply is right.",
        min_length=1,
        json_schema_extra=TERM,
    )
    pass_mark: float = Field(
        0.5, title="Right from", description="The lowest score there of a right reply.", json_schema_extra=ADVANCED
    )

    def is_right(self, one: Scored) -> bool:
        return one.values[self.correct] >= self.pass_mark - _ROUNDING


class ConfidenceComponent(ReadsCorrectness):
    """Weighs the confidence that a reply states against whether it is right."""

    family = CONFIDENCE

    scope: Scope = scope_setting()

    def confidence(self, one: Scored) -> float | None:
        return confidence_of(one.completion, self.scope)
