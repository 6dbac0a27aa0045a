"""What is shown of one disagreement."""

from collections.abc import Sequence
from dataclasses import dataclass

from webapp.models import Item, Label, Reply
from webapp.queries.agreement_cases import Case
from webapp.queries.labelled import Labelled, labelled
from webapp.review.comparable import Question
from webapp.statistics.judge_agreement import MET


@dataclass(frozen=True)
class Disagreement:
    item: Item
    asked: str
    replies: Sequence[Reply]
    judge: str  # Empty where the experts disagree only with each other.
    explanations: list[str]
    answers: list[tuple[str, str]]
    remarks: list[Label]


def disagreements(chosen: Sequence[tuple[Question, Case]]) -> list[Disagreement]:
    items = {each.item.pk: each for each in labelled(Item.objects.filter(pk__in=[case.item for _, case in chosen]))}
    return [_shown(question, case, items[case.item]) for question, case in chosen if case.item in items]


def _shown(question: Question, case: Case, each: Labelled) -> Disagreement:
    is_preference, is_of_replies = question.kind == "preference", question.kind in ("preference", "marks")
    replies = [each.replies[at] for at in case.part] if is_of_replies else each.replies
    criterion = each.item.criteria[case.part[0]].text if case.part and not is_of_replies else ""
    sides = zip(("First reply, ", "Second reply, ") if is_preference else ("",), replies, strict=False)
    terms = [(side, term) for side, reply in sides if reply.rollout for term in reply.rollout.terms]
    verdicts = [verdict for _, term in terms for verdict in term.get("verdicts", ())]
    if criterion:
        explanations = [verdict.get("explanation") for verdict in verdicts if verdict["criterion"] == criterion]
    else:
        explanations = [
            f"{side}{term['name']}: {term['explanation']}" for side, term in terms if term.get("explanation")
        ]
    given = [*case.experts.items(), *([] if case.adjudicated is None else [("Adjudication", case.adjudicated)])]
    return Disagreement(
        each.item,
        criterion or question.title,
        replies,
        _judge_words(question, case.judge),
        list(filter(None, explanations)) if case.judge is not None else [],
        [(rater, question.words_for(value)) for rater, value in given],
        [label for label in each.labels if label.answers.note or label.answers.correction or label.answers.objections],
    )


def _judge_words(question: Question, judge: float | None) -> str:
    if judge is None:
        return ""
    if question.kind == "preference" or (question.kind == "criterion" and question.is_ordinal):
        return question.words_for(judge)
    return f"{judge:.2f} of 1" if question.is_ordinal else f"{question.words_for(judge >= MET)} ({judge:.2f})"
