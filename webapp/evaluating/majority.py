"""The votes over one example's answers: by majority, and by stated confidence."""

from collections.abc import Sequence
from statistics import fmean

from rewards.answers.adaptive_vote import AdaptiveVote
from rewards.answers.confidence import stated_confidence
from rewards.answers.voting import tally
from rewards.final_answers import answer_readers, final_answer
from rewards.spec import RewardSpec
from webapp.evaluating.answers import Answer


def answer_terms(reward: RewardSpec) -> frozenset[str]:
    """The names of the terms that pick a final answer out of a reply."""
    return frozenset(term.name for term in answer_readers(reward))


def vote(answers: Sequence[Answer], passed: Sequence[bool], terms: frozenset[str]) -> tuple[float, float]:
    """The chance that the commonest answer passes, with ties broken at random, and its share of the answers."""
    votes = [voters for _, voters in tally([_final_answer(answer, terms) for answer in answers])]
    if not votes:
        return 0.0, 0.0
    leaders = [voters for voters in votes if len(voters) == len(votes[0])]
    return fmean(passed[at] for voters in leaders for at in voters), len(votes[0]) / len(answers)


def adaptive_vote(
    answers: Sequence[Answer], passed: Sequence[bool], terms: frozenset[str], lead: float
) -> tuple[float, int]:
    """The chance that the leader passes once it is far enough ahead, and how many answers that took."""
    counted = AdaptiveVote(lead)
    for answer in answers:
        counted.add(_final_answer(answer, terms), stated_confidence(answer.text, cut_off=answer.truncated))
        if counted.is_settled:
            break
    return fmean([passed[at] for at in counted.winners()] or [0]), counted.drawn


def _final_answer(answer: Answer, terms: frozenset[str]) -> str:
    readings = (term for term in answer.terms if term["name"] in terms and term.get("applicable", True))
    return final_answer(answer.text, (term.get("extracted") for term in readings))
