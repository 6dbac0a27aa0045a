import unicodedata
from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from rapidfuzz.distance.Levenshtein import distance

from rewards.answers.plain import plain_answer
from rewards.component import REWRITING, PointwiseComponent
from rewards.listed import listed
from rewards.registry import Needs
from rewards.rewriting import source_setting, text_in, tokens
from rewards.types import REFERENCE, Completion, Example, Score

_MOST = 2.0


class EditEfficiency(PointwiseComponent):
    """Rewards a correction for coming nearer to the right text with few changes, from −2 to 2.

    With Levenshtein distance d, original S, reply P and right text G, the gain is d(S, G) − d(P, G). The score is
    gain / d(S, G) + gain / d(S, P), and no less than −2. Leaving a faulty text as it is scores 0. If S is already
    right, leaving it scores 2 and any change −2. An empty reply scores −2.

    The whole answer is compared, so words around the correction count as changes, unless it is in `<answer>` tags. The
    right text may be a list of accepted ones, of which the most favourable counts.
    """

    title = "Edit efficiency"
    family = REWRITING

    kind: Literal["edit_efficiency"] = "edit_efficiency"
    source: str = source_setting()
    column: str = Field(REFERENCE, title="Right text's column", description="A text, or a list.", min_length=1)
    unit: Literal["characters", "words"] = Field("characters", title="Unit", description="What one change is made to.")

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source, self.column}))

    def score(self, example: Example, completion: Completion) -> Score:
        source, cell = self._units(text_in(example, self.source)), text_in(example, self.column)
        accepted = listed(cell)
        accepted = accepted if accepted and all(isinstance(text, str) for text in accepted) else [cell]
        if not (reply := self._units(plain_answer(completion))):
            return Score(-_MOST, "The reply is empty.")
        return max((_efficiency(source, reply, self._units(text)) for text in accepted), key=lambda one: one.value or 0)

    def _units(self, text: str) -> Sequence[str]:
        text = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
        return tokens(text) if self.unit == "words" else text


def _efficiency(source: Sequence[str], reply: Sequence[str], right: Sequence[str]) -> Score:
    needed, made = distance(source, right), distance(source, reply)
    if not needed:
        return (
            Score(-_MOST, "It changes a text that was right.") if made else Score(_MOST, "It leaves a right text be.")
        )
    if not made:
        return Score(0.0, "It changes nothing, and the text has faults.")
    gain = needed - distance(reply, right)
    improvement, efficiency = gain / needed, gain / made
    explanation = (
        f"Changes: {needed:,} needed, {made:,} made. Improvement {improvement:.4g}, efficiency {efficiency:.4g}."
    )
    return Score(max(improvement + efficiency, -_MOST), explanation)
