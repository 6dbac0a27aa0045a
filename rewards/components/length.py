from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.component import PointwiseComponent
from rewards.lengths import length_of
from rewards.registry import ADVANCED, later_setting
from rewards.types import Completion, Example, Score


class Length(PointwiseComponent):
    """1 if the reply's length is within a range. Outside it the score falls off smoothly, so nearer is always better.

    Too short scores length / minimum; too long scores maximum / length.
    """

    title = "Length"
    can_be_rule = True

    kind: Literal["length"] = "length"
    unit: Literal["words", "characters", "tokens"] = Field("words", title="Unit")
    minimum: int = Field(1, title="Shortest", ge=0)
    maximum: int = Field(100, title="Longest", ge=1, validate_default=True)
    estimate_tokens: bool = later_setting(
        False,
        title="Estimate tokens outside a run",
        description="At four bytes each. Otherwise such a reply is unscored.",
        json_schema_extra=ADVANCED,
    )

    @field_validator("maximum")
    @classmethod
    def _range_is_not_empty(cls, maximum: int, info: ValidationInfo) -> int:
        minimum = info.data.get("minimum", 0)
        if maximum < minimum:
            raise ValueError(f"Must be at least the minimum, {minimum}. Try {2 * minimum}.")
        return maximum

    def score(self, example: Example, completion: Completion) -> Score:
        if self.unit == "tokens" and completion.token_count is None and not self.estimate_tokens:
            return Score.unscored("Tokens are counted only in a run. Count words or characters here.")
        length = length_of(completion, self.unit)
        value = length / self.minimum if length < self.minimum else self.maximum / max(length, self.maximum)
        return Score(value, f"Length {length}; wanted {self.minimum} to {self.maximum} {self.unit}.")
