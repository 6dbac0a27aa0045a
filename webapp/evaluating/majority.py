"""The majority vote over one example's answers."""

from collections.abc import Sequence
from statistics import fmean

from rewards.answers.voting import stated_answer, tally
from rewards.spec import RewardSpec
from webapp.evaluating.answers import Answer
from webapp.evaluating.confidence import without_confidence

# Other terms extract things too, such as a repeated phrase or a program, which are not the reply's answer.
_READ_AN_ANSWER = frozenset({"numeric", "multiple_choice", "math_answer"})


def answer_terms(reward: RewardSpec) -> frozenset[str]:
    """The names of the terms that pick a final answer out of a reply."""
    return frozenset(
        term.name for term in reward.terms if term.kind in _READ_AN_ANSWER or getattr(term, "answer_pattern", None)
    )


def vote(answers: Sequence[Answer], passed: Sequence[bool], terms: frozenset[str]) -> tuple[float, float]:
    """The chance that the commonest answer passes, with ties broken at random, and its share of the answers."""
    votes = [voters for _, voters in tally([_final_answer(answer, terms) for answer in answers])]
    if not votes:
        return 0.0, 0.0
    leaders = [voters for voters in votes if len(voters) == len(votes[0])]
    return fmean(passed[at] for voters in leaders for at in voters), len(votes[0]) / len(answers)


def _final_answer(answer: Answer, terms: frozenset[str]) -> str:
    for term in answer.terms:
        if term["name"] in terms and term.get("applicable", True):
            return term.get("extracted") or ""
    return stated_answer(without_confidence(answer.text))
