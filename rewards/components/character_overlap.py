import unicodedata
from typing import Literal

from pydantic import Field

from rewards.overlap import phrases
from rewards.text_comparison import TextComparison


class CharacterOverlap(TextComparison):
    """How many of the reference's runs of characters are in the reply, from 0 to 1. It needs no word boundaries, and
    forgives inflection, so it suits any language.

    Recall = shared n-grams, counted with multiplicity, over the reference's, after NFKC normalisation and with each
    stretch of white space as one space. A reference shorter than n is one n-gram. Recall never falls as a reply grows,
    so choose F1 or add a length term if replies begin to ramble.
    """

    title = "Character overlap"

    kind: Literal["character_overlap"] = "character_overlap"
    length: int = Field(3, title="Characters in a run", description="The n of the n-grams.", ge=1, le=20)
    measure: Literal["recall", "f1"] = Field(
        "recall", title="Measure", description="F1 also counts what the reply has and the reference lacks."
    )

    def similarity(self, answer: str, reference: str) -> tuple[float, str]:
        answer, reference = self._evened(answer), self._evened(reference)
        if not reference:
            return (0.0, "The reference is empty, and the reply is not.") if answer else (1.0, "Both are empty.")
        length = min(self.length, len(reference))
        given, expected = phrases(answer, length), phrases(reference, length)
        shared = (given & expected).total()
        whole = expected.total() if self.measure == "recall" else (given.total() + expected.total()) / 2
        counts = f"{given.total():,} in the reply, {expected.total():,} in the reference, {shared:,} shared"
        return shared / whole, f"Runs of {length}: {counts}."

    def _evened(self, text: str) -> str:
        text = unicodedata.normalize("NFKC", text)
        return " ".join((text.casefold() if self.ignore_case else text).split())
