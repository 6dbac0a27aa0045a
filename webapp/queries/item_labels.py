"""One item's labels, arranged for its page and for adjudication."""

from dataclasses import dataclass

from webapp.models import Item, Label
from webapp.review.answers import Answers
from webapp.review.readings import Reading, is_split, readings


@dataclass(frozen=True)
class History:
    latest: Label  # It may be a withdrawal.
    earlier: list[Label]  # Newest first.


@dataclass(frozen=True)
class Row:
    """One question, with each expert's answer."""

    question: str
    answers: tuple[Reading, ...]
    is_split: bool


def readings_of(item: Item, answers: Answers) -> list[Reading]:
    questions = item.queue.questions
    replies = item.replies.count() if questions.each_correct and item.pk else 0  # An import's preview is not stored.
    return readings(questions, item.criteria, answers, replies)


def histories(item: Item) -> list[History]:
    labels = {label.pk: label for label in item.labels.all()}
    superseded = {label.supersedes_id for label in labels.values()}
    found = []
    for latest in (label for label in labels.values() if label.pk not in superseded):
        chain = [latest]
        while previous := chain[-1].supersedes_id:
            chain.append(labels[previous])
        found.append(History(latest, [label for label in chain[1:] if not label.withdrawn]))
    return found


def side_by_side(item: Item, labels: list[Label]) -> list[Row]:
    columns = [readings_of(item, label.answers) for label in labels]
    return [Row(row[0].question, row, is_split(row)) for row in zip(*columns, strict=True)]
