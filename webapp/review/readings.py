"""A label's answers in words, and whether two labels differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rewards.aggregation import decided
from rewards.criteria import Criterion
from webapp.review.answers import Answers
from webapp.review.questions import Questions

CANT_TELL = "Can't tell"
DECLINED = {"cant_tell": CANT_TELL, "outside_field": "Outside my field"}
_MARKS = {True: ("Correct", "succeeded"), False: ("Not correct", "failed"), None: (None, "")}


@dataclass(frozen=True)
class Reading:
    question: str
    answer: str | None  # None is “can't tell”.
    tone: str = ""  # A badge's class.
    blank: str = CANT_TELL  # What is shown for no answer.


def readings(questions: Questions, criteria: Sequence[Criterion], answers: Answers, replies: int = 2) -> list[Reading]:
    """One for each question on which experts can disagree, in the same order for every label of an item."""
    given = Answers() if answers.declined else answers
    found: list[Reading] = []
    if questions.criteria:
        verdicts = [*given.verdicts, *[None] * len(criteria)]
        found += map(_verdict, criteria, verdicts)
    if questions.correctness:
        found.append(Reading("Is it correct?", *_MARKS[given.correct]))
    if questions.rating_top:
        found.append(Reading("Rating", f"{given.rating} of {questions.rating_top}" if given.rating else None))
    if questions.each_correct:
        marks = given.correct_replies or (None,) * replies
        found += (Reading(f"Is reply {letter(at)} correct?", *_MARKS[mark]) for at, mark in enumerate(marks))
    if questions.unit != "reply":
        blank = "Not given" if questions.each_correct else CANT_TELL
        found.append(Reading("Replies, best first", _ranking(given.ranks) or None, blank=blank))
    return found


def is_split(row: Sequence[Reading]) -> bool:
    """“Can't tell” disagrees with nothing."""
    return len({reading.answer for reading in row} - {None}) > 1


def disagree(labels: Sequence[Answers]) -> bool:
    """It needs no criteria, so that a whole queue can be searched without loading its items."""
    given = [answers for answers in labels if not answers.declined]
    rows = zip_longest(*((each.correct, each.rating, _ranking(each.ranks) or None, *each.verdicts) for each in given))
    marks = zip_longest(*(each.correct_replies for each in given))
    return any(len(set(row) - {None}) > 1 for row in (*rows, *marks))


def common_ground(labels: Sequence[Answers]) -> Answers:
    """What nobody disputes, for an adjudication to start from."""
    given = [answers for answers in labels if not answers.declined]

    def agreed(values: Iterable[Any]) -> Any:
        distinct = set(values) - {None, ()}
        return distinct.pop() if len(distinct) == 1 else None

    return Answers(
        verdicts=tuple(map(agreed, zip_longest(*(each.verdicts for each in given)))),
        correct=agreed(each.correct for each in given),
        correct_replies=tuple(map(agreed, zip_longest(*(each.correct_replies for each in given)))),
        correction=next((each.correction for each in given if each.correction), ""),
        rating=agreed(each.rating for each in given),
        # With one correct reply, the ranks only follow from the marks.
        ranks=agreed(each.ranks for each in given if each.correct_replies.count(True) != 1) or (),
        tags=tuple(tag for tag in (given[0].tags if given else ()) if all(tag in each.tags for each in given)),
    )


def matches(first: Sequence[Reading], second: Sequence[Reading]) -> list[bool]:
    """For each question that both answered."""
    both = zip(first, second, strict=True)
    return [one.answer == other.answer for one, other in both if None not in (one.answer, other.answer)]


def _verdict(criterion: Criterion, verdict: float | None) -> Reading:
    if verdict is None:
        return Reading(criterion.text, None)
    if criterion.scale:
        return Reading(criterion.text, criterion.scale[round(decided(criterion, verdict) * (len(criterion.scale) - 1))])
    met = verdict >= 0.5
    tone = "succeeded" if met == (criterion.polarity == "good") else "failed"
    return Reading(criterion.text, "Met" if met else "Not met", tone)


def letter(position: int) -> str:
    """A, B, … Z, AA: what a reply is called, from where it is shown."""
    return (letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _ranking(ranks: Sequence[int]) -> str:
    places = ([letter(at) for at, rank in enumerate(ranks) if rank == place] for place in sorted(set(ranks)))
    return " > ".join(map(" = ".join, places))
