"""Reads the reply to a question that asks only for a figure from 0 to 1."""

import re
import unicodedata

from rewards.answers.confidence import figure_of, statements_in
from rewards.types import Completion

_THE_SCALE = re.compile(
    r"(?<![\d.])0(?:\.0)?(?: \([^()]{1,40}\))? ?(?:to|and|-|–) ?1(?:\.0)?(?![.,]?\d)", re.IGNORECASE
)
_FIGURE = re.compile(r"-?\.?\d")


def estimate_in(reply: Completion) -> float | None:
    """Its first figure, in any form that a confidence takes. The question's own “0 to 1” is passed over."""
    text = _THE_SCALE.sub("", unicodedata.normalize("NFKC", reply.answer))
    first = _FIGURE.search(text)
    if first is None:
        return None
    # A later, labelled figure must not take its place.
    read = (found for found in statements_in(f"Confidence: {text[first.start() :]}") if found.start() == 0)
    return next((figure_of(found, cut_off=reply.truncated).confidence for found in read), None)
