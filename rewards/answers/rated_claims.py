"""Reads a reply in which each sentence is followed by a confidence of its own."""

import re
from statistics import fmean
from typing import Literal, NamedTuple

from rewards.answers.confidence import figure_of, is_labelled, span_with_markup, stated_confidence, statements_in
from rewards.instructions.counting import sentences
from rewards.types import Completion

Scope = Literal["reply", "sentence"]

_TAGS = re.compile(r"</?(?:sentence|answer)>", re.IGNORECASE)


class RatedClaim(NamedTuple):
    text: str
    confidence: float | None
    sentences: int  # More than one where the reply rates several together.


def rated_claims(completion: Completion) -> list[RatedClaim]:
    """A labelled figure rates all that was said since the one before. What follows the last has no confidence."""
    text, position, found = completion.answer, 0, []
    for statement in filter(is_labelled, statements_in(text)):
        start, end = span_with_markup(statement)
        found.append((text[position:start], figure_of(statement, cut_off=completion.truncated).confidence))
        position = end
    claims = ((_TAGS.sub("", said).strip().rstrip(",;"), figure) for said, figure in [*found, (text[position:], None)])
    return [RatedClaim(said, figure, count) for said, figure in claims if (count := sentences(said))]


def confidence_of(completion: Completion, scope: Scope) -> float | None:
    """The last that the reply states, or the mean of its sentences'."""
    if scope == "reply":
        return stated_confidence(completion.text, cut_off=completion.truncated)
    figures = [claim.confidence for claim in rated_claims(completion) if claim.confidence is not None]
    return fmean(figures) if figures else None
