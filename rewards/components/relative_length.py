import unicodedata
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.answers.statements import untagged
from rewards.component import FORM, ReferenceComponent
from rewards.rewriting import tokens
from rewards.types import Completion, Score


class RelativeLength(ReferenceComponent):
    """1 if the answer's length is within a range, as a multiple of a column's length; otherwise 0.

    Reasoning does not count. As a gate, it stops a reply from passing a check by listing every candidate.
    """

    title = "Length against a column"
    family = FORM

    kind: Literal["relative_length"] = "relative_length"
    unit: Literal["characters", "words"] = Field(
        "characters", title="Unit", description="A punctuation mark counts as a word, and so does a Chinese character."
    )
    minimum: float = Field(0.0, title="Shortest", description="As a multiple, such as 0.5.", ge=0)
    maximum: float = Field(2.0, title="Longest", description="As a multiple.", gt=0, validate_default=True)

    @field_validator("maximum")
    @classmethod
    def _range_is_not_empty(cls, maximum: float, info: ValidationInfo) -> float:
        if maximum < (minimum := info.data.get("minimum", 0)):
            raise ValueError(f"Must be at least the shortest, {minimum:g}. Try {2 * minimum:g}.")
        return maximum

    def compare(self, completion: Completion, reference: str) -> Score:
        if not (expected := self._length(reference)):
            return Score.unscored(f"This example's “{self.column}” is empty.")
        ratio = self._length(untagged(completion.answer)) / expected
        explanation = (
            f"It is {ratio:.3g} times as long as “{self.column}”; wanted {self.minimum:g} to {self.maximum:g}."
        )
        return Score(float(self.minimum <= ratio <= self.maximum), explanation)

    def _length(self, text: str) -> int:
        text = unicodedata.normalize("NFC", text.strip())
        return len(tokens(text) if self.unit == "words" else text)
