"""A label's answers as numbers, question by question, so that raters and the judge can be set side by side."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal

from rewards.aggregation import decided
from rewards.criteria import Criterion
from webapp.review.answers import Answers
from webapp.review.questions import Questions

Kind = Literal["correctness", "marks", "rating", "preference", "criteria", "criterion", "pooled", "tag"]
Part = tuple[int, ...]  # Which criterion, reply or two replies, where an item has several.

TIE = 0.5
KINDS: tuple[Kind, ...] = ("correctness", "marks", "rating", "preference", "criteria", "criterion", "pooled", "tag")


@dataclass(frozen=True)
class Question:
    kind: Kind
    title: str
    levels: tuple[str, ...]  # The words for its answers, which are evenly spaced from 0 to 1.
    is_ordinal: bool = False

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:10]

    @property
    def level(self) -> Literal["nominal", "ordinal"]:
        return "ordinal" if self.is_ordinal else "nominal"

    @property
    def sides(self) -> tuple[str, str]:
        """The words for below the middle, and from it up."""
        return ("low", "high") if self.is_ordinal else ("second", "first") if self == PREFERENCE else ("no", "yes")

    def words_for(self, value: float) -> str:
        return self.levels[round(value * (len(self.levels) - 1))]


_MET = ("not met", "met")
CORRECTNESS = Question("correctness", "Is it correct?", ("not correct", "correct"))
MARKS = Question("marks", "Is each reply correct?", CORRECTNESS.levels)
PREFERENCE = Question("preference", "Which reply is better?", ("second", "tie", "first"))
ALL_CRITERIA = Question("criteria", "All criteria together", _MET)


def comparable(
    questions: Questions, criteria: Sequence[Criterion], shared: Collection[str], answers: Answers
) -> Iterator[tuple[Question, Part, float]]:
    """“Can't tell” gives nothing. Criteria that are not `shared` belong to one example, and are pooled by tag."""
    if answers.declined:
        return
    if answers.correct is not None:
        yield CORRECTNESS, (), float(answers.correct)
    if answers.rating and (top := questions.rating_top):
        yield _rating(top), (), (min(answers.rating, top) - 1) / (top - 1)
    marks = answers.correct_replies
    yield from ((MARKS, (at,), float(mark)) for at, mark in enumerate(marks) if mark is not None)
    for (first, place), (second, other) in combinations(enumerate(answers.ranks), 2):
        if any(marks) and not (marks[first] or marks[second]):  # They share the last place without being compared.
            continue
        yield PREFERENCE, (first, second), TIE if place == other else float(place < other)
    for at, (criterion, verdict) in enumerate(zip(criteria, answers.verdicts, strict=False)):
        if verdict is None:
            continue
        if criterion.text in shared:
            question = Question("criterion", criterion.text, criterion.scale or _MET, len(criterion.scale) > 2)
            yield question, (at,), decided(criterion, verdict)
        else:
            for tag in dict.fromkeys(criterion.tags) or ("No tag",):
                yield Question("pooled", tag, _MET), (at,), float(verdict >= 0.5)
        if len(criteria) > 1:
            yield ALL_CRITERIA, (at,), float(verdict >= 0.5)
    for tag in questions.tags:
        yield Question("tag", tag, ("no", "yes")), (), float(tag in answers.tags)


@lru_cache
def _rating(top: int) -> Question:
    return Question("rating", f"Rating from 1 to {top}", tuple(map(str, range(1, top + 1))), is_ordinal=True)
