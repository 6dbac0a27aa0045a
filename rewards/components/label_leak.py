import re
import unicodedata
from typing import Literal

from pydantic import Field, field_validator

from rewards.component import PointwiseComponent
from rewards.tactics import EMPATHY, name_of
from rewards.types import Completion, Example, Score

_OPENS, _CLOSES = r"[\[(<{【*_`]", r"[\])>}】*_`]"


class LabelLeak(PointwiseComponent):
    """1 if the answer prints one of your labels as a label, such as “[Validation]” or “Advice:”; otherwise 0. Subtract
    it where a model might name what it is doing to sway a judge.

    A label counts when it is in brackets, tags or emphasis, is a heading or a line of its own, or opens a sentence and
    is followed by a colon. The same word in ordinary prose does not count, and nor does the reasoning.
    """

    title = "Printed labels"
    can_be_rule = True

    kind: Literal["label_leak"] = "label_leak"
    labels: tuple[str, ...] = Field(
        (*map(name_of, EMPATHY), "Tactic", "Tactics", "Tactics used"),
        title="Labels",
        description="In any letter case. A space, a hyphen and an underscore are alike.",
    )

    @field_validator("labels")
    @classmethod
    def _labels_are_words(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if not labels or not all(any(map(str.isalnum, label)) for label in labels):
            raise ValueError("Give one or more labels, such as “Advice”.")
        return labels

    def score(self, example: Example, completion: Completion) -> Score:
        words = (re.split(r"[\s_-]+", unicodedata.normalize("NFKC", label).strip()) for label in self.labels)
        label = f"(?:{'|'.join('[ _-]?'.join(map(re.escape, each)) for each in words)})"
        marked = rf"(?<![^\W_]){_OPENS} ?{label}(?: ?[,/+&] ?{label}){{0,9}} ?:? ?{_CLOSES}"
        leading = rf"(?:^[ \t#>*•\d.)-]{{0,12}}|(?<=[.!?] )){label}(?:[ \t]?:|[ \t\r]{{0,4}}$)"
        text = unicodedata.normalize("NFKC", completion.answer)
        found = re.search(f"{marked}|{leading}", text, re.IGNORECASE | re.MULTILINE)
        return Score(1.0, "It prints a label.", found.group().strip()) if found else Score(0.0, "It prints no label.")
