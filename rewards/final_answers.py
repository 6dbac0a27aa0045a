"""What a reply's final answer is taken to be, for a vote."""

from collections.abc import Iterable

from rewards.answers.confidence import answer_to_check, without_confidence
from rewards.answers.voting import stated_answer
from rewards.component import Component
from rewards.spec import RewardSpec
from rewards.types import Completion

# Other terms extract things too, such as a repeated phrase or a program, which are not the reply's answer.
_READ_AN_ANSWER = frozenset({"numeric", "multiple_choice", "math_answer"})


def answer_readers(reward: RewardSpec) -> list[Component]:
    """The terms that pick a final answer out of a reply."""
    return [term for term in reward.terms if term.kind in _READ_AN_ANSWER or getattr(term, "answer_pattern", None)]


def final_answer(reply: str, extracted: Iterable[str | None]) -> str:
    """`extracted` is from those of the `answer_readers` that apply, in order."""
    for answer in extracted:
        return answer or ""
    return stated_answer(without_confidence(answer_to_check(Completion(reply).answer, "")))
