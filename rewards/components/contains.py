from typing import Literal

import regex
from pydantic import Field

from rewards.answers.confidence import answer_to_check
from rewards.component import ReferenceComponent
from rewards.registry import Needs
from rewards.text_comparison import comparable
from rewards.types import Completion, Example, Score

# A sign or a decimal part belongs to its number.
_WORD_START = r"(?<!\w)(?!(?<=\d[.,]|(?<!\w)-)\d)"
_WORD_END = r"(?!\w)(?!(?<=\d)[.,]\d)"


class Contains(ReferenceComponent):
    """1 if the reply contains the reference, or a text of your choice; otherwise 0."""

    title = "Contains"

    kind: Literal["contains"] = "contains"
    text: str = Field("", title="Text", description="Leave empty to look for each example's own answer.")
    ignore_case: bool = Field(True, title="Ignore letter case")
    whole_words: bool = Field(False, title="Whole words only", description="So that 7 is not found in 17 or 7.5.")

    def needs(self) -> Needs:
        return Needs() if self.text else super().needs()

    def score(self, example: Example, completion: Completion) -> Score:
        return self.compare(completion, self.text) if self.text else super().score(example, completion)

    def compare(self, completion: Completion, reference: str) -> Score:
        # A text of the user's may be part of a format; the right answer counts only outside the reasoning.
        reply = completion.text if self.text else answer_to_check(completion.answer, reference)
        wanted = reference if self.text else reference.strip()
        if not wanted:
            return Score.unscored(f"This example's “{self.column}” is empty, and every reply contains that.")
        pattern = regex.escape(comparable(wanted, ignore_case=self.ignore_case))
        if self.whole_words:
            pattern = f"{_WORD_START}{pattern}{_WORD_END}"
        found = regex.search(pattern, comparable(reply, ignore_case=self.ignore_case)) is not None
        return Score(float(found), "Found in the reply." if found else "Not in the reply.")
