"""An expert's answers and the reward's result as two numbers on one scale, from 0 to 1."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewards.aggregation import Aggregation, aggregate
from rewards.components.rubric import RubricScore
from rewards.criteria import Criterion
from rewards.spec import RewardSpec
from webapp.review.answers import Answers
from webapp.review.questions import Questions

StoredTerms = Sequence[Mapping[str, Any]]  # As in `Rollout.terms`.


def rubric_term(reward: RewardSpec, name: str = "") -> RubricScore | None:
    """The rubric term of that name, or else the first."""
    rubrics = [term for term in reward.terms if isinstance(term, RubricScore)]
    return next((term for term in rubrics if term.name == name), next(iter(rubrics), None))


def judge_verdicts(criteria: Sequence[Criterion], terms: StoredTerms, name: str = "") -> list[float | None]:
    """The judge's probability for each criterion, found by its words. None where it gave none."""
    named_first = sorted(terms, key=lambda term: term["name"] != name)
    verdicts = [verdict for term in named_first for verdict in term.get("verdicts", ())]
    given = {verdict["criterion"]: verdict["probability"] for verdict in reversed(verdicts)}
    return [given.get(criterion.text) for criterion in criteria]


def judge_score(
    questions: Questions, reward: RewardSpec, criteria: Sequence[Criterion], value: float | None, terms: StoredTerms
) -> float | None:
    """Beside verdicts, the rubric term; beside any other answer, the whole reward, unless a term is named."""
    if questions.measure == "criteria":
        term = rubric_term(reward, questions.term)
        added_up = _added_up(questions, reward, criteria, judge_verdicts(criteria, terms, questions.term))
        if term is None or (added_up is not None and term.aggregation.startswith("variance")):
            return added_up
        return clipped(_value_of(term.name, terms))
    named = any(term["name"] == questions.term for term in terms)
    return clipped(_value_of(questions.term, terms) if named else value)


def expert_score(
    questions: Questions, reward: RewardSpec | None, criteria: Sequence[Criterion], answers: Answers
) -> float | None:
    if answers.declined:
        return None
    match questions.measure:
        case "correctness" if answers.correct is not None:
            return float(answers.correct)
        case "rating" if answers.rating is not None:
            return clipped((answers.rating - 1) / (questions.rating_top - 1))
        case "criteria":
            return _added_up(questions, reward, criteria, answers.verdicts)
    return None


def _added_up(
    questions: Questions, reward: RewardSpec | None, criteria: Sequence[Criterion], verdicts: Sequence[float | None]
) -> float | None:
    known = [verdict for verdict in verdicts if verdict is not None]
    if not criteria or len(known) != len(criteria):
        return None
    term = rubric_term(reward, questions.term) if reward else None
    # The variance-aware scores are not from 0 to 1, so both sides are added up as HealthBench's instead.
    name: Aggregation = "rar_explicit" if term and term.aggregation.startswith("rar") else "healthbench"
    return clipped(aggregate(name, criteria, known))


def _value_of(name: str, terms: StoredTerms) -> float | None:
    return next((term["value"] for term in terms if term["name"] == name), None)


def clipped(value: float | None) -> float | None:
    return None if value is None else min(max(value, 0.0), 1.0)
