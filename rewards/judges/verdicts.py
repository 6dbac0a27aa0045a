"""Gets a verdict on each criterion for each reply, by its rule or from a judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rewards.criteria import Criterion, Verdict
from rewards.judges.asking import ask
from rewards.judges.ledger import Ledger
from rewards.judges.prompting import Case, criteria_question, criterion_question, rated_criterion_question
from rewards.judges.spec import Judge
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.refusals import Refusal
from rewards.rubric import rule_of
from rewards.types import Completion, Example, Score


@dataclass(frozen=True)
class Sheet:
    """One reply and the criteria to check it against."""

    example: Example
    completion: Completion
    case: Case
    criteria: Sequence[Criterion]
    out_of: int = 0  # Above 0, the judge scores a criterion out of this, in place of a yes or no.


def verdicts_on(judge: Judge, sheets: Sequence[Sheet], ledger: Ledger, per_call: int = 1) -> list[list[Verdict]]:
    found: dict[tuple[int, int], Verdict] = {}
    questions: list[Question[Any]] = []
    asked_about: list[tuple[int, list[int]]] = []
    for number, sheet in enumerate(sheets):
        for place, criterion in enumerate(sheet.criteria):
            if criterion.rule is not None:
                found[number, place] = _by_rule(sheet, criterion)
        for places in calls_about(judge, sheet.criteria, per_call):
            questions.append(question_about(judge, sheet, places))
            asked_about.append((number, places))

    for (number, places), outcome in zip(asked_about, ask(judge, questions, ledger), strict=True):
        for place, answer in zip(
            places, outcome if isinstance(outcome, list) else [outcome] * len(places), strict=True
        ):
            found[number, place] = _by_judge(judge, sheets[number].criteria[place], answer, sheets[number].out_of)
    return [[found[number, place] for place in range(len(sheet.criteria))] for number, sheet in enumerate(sheets)]


def calls_about(judge: Judge, criteria: Sequence[Criterion], per_call: int) -> list[list[int]]:
    """The places of the criteria that each call is about. A scale always has a call to itself."""
    per_call = 1 if judge.is_local else per_call
    judged = [place for place, criterion in enumerate(criteria) if criterion.rule is None]
    plain = [place for place in judged if not criteria[place].scale]
    batches = [plain[start : start + per_call] for start in range(0, len(plain), per_call)]
    return batches + [[place] for place in judged if criteria[place].scale]


def question_about(judge: Judge, sheet: Sheet, places: Sequence[int]) -> Question[Any]:
    chosen = [sheet.criteria[place] for place in places]
    if len(chosen) > 1:
        return criteria_question(sheet.case, chosen)
    if sheet.out_of and not chosen[0].scale:
        return rated_criterion_question(judge, sheet.case, chosen[0], sheet.out_of)
    return criterion_question(judge, sheet.case, chosen[0])


def _by_rule(sheet: Sheet, criterion: Criterion) -> Verdict:
    try:
        rule = rule_of(criterion)
        assert rule is not None
        score = rule.attempt(sheet.example, sheet.completion)
    except Refusal as refusal:  # A row's own criteria have not been through a rubric's validation.
        score = Score.unscored(refusal.message)
    return Verdict(criterion.text, criterion.points, score.value, score.explanation, by_rule=True)


def _by_judge(judge: Judge, criterion: Criterion, answer: Answer | JudgeFailure, out_of: int) -> Verdict:
    if isinstance(answer, JudgeFailure):
        return Verdict(criterion.text, criterion.points, None, str(answer))
    explanation = answer.explanation
    if out_of and not criterion.scale:
        explanation = f"Scored {answer.value:.3g} of {out_of}. {explanation}".strip()
        return Verdict(criterion.text, criterion.points, answer.value / out_of, explanation)
    if criterion.scale and judge.kind != "entailment":
        explanation = f"Level {answer.choice}, “{criterion.scale[int(answer.choice) - 1]}”. {explanation}".strip()
    return Verdict(criterion.text, criterion.points, answer.value, explanation)
