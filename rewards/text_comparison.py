"""What the components that compare a reply's text with a reference have in common."""

import unicodedata
from abc import abstractmethod

from pydantic import Field

from rewards.answers.confidence import answer_to_check
from rewards.answers.statements import untagged
from rewards.component import ReferenceComponent
from rewards.patterns import TOO_SLOW, Pattern, last_capture
from rewards.types import Completion, Score


def comparable(text: str, *, ignore_case: bool) -> str:
    """The text in one Unicode form, so that two spellings of an accent are equal."""
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


class TextComparison(ReferenceComponent):
    answer_pattern: Pattern = Field(
        "",
        title="Answer pattern",
        description="Optional. A regular expression whose group picks the answer out, such as <answer>(.*?)</answer>",
    )
    ignore_case: bool = Field(True, title="Ignore letter case")
    ignore_full_stop: bool = Field(True, title="Ignore a closing full stop")

    @abstractmethod
    def similarity(self, answer: str, reference: str) -> tuple[float, str]:
        """The score and its explanation, for two texts that are already normalised."""

    def compare(self, completion: Completion, reference: str) -> Score:
        try:
            answer = last_capture(self.answer_pattern, completion.text) if self.answer_pattern else completion.answer
        except TimeoutError:
            return Score(0.0, TOO_SLOW)
        if answer is None:
            return Score(0.0, "The answer pattern is not in the reply.")
        answer = answer_to_check(answer, reference)
        value, explanation = self.similarity(self._normalise(answer), self._normalise(reference))
        return Score(value, explanation, answer if self.answer_pattern else None)

    def _normalise(self, text: str) -> str:
        text = untagged(comparable(text, ignore_case=self.ignore_case))
        if self.ignore_full_stop and len(text) > 1 and text.endswith((".", "。")):
            return text[:-1].rstrip()
        return text
