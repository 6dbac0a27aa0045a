"""Which answers pass.

A reward that scores confidence pays a wrong answer for doubting itself, so its total cannot say what is right. There,
the term that it reads as correct does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rewards.correctness import ConfidenceComponent
from rewards.spec import RewardSpec

ROUNDING = 1e-9


@dataclass(frozen=True)
class Passing:
    reward_mark: float
    term: str = ""  # Where it has a value, it decides in the reward's place.
    term_place: int = 0
    term_mark: float = 0.0

    def passes(self, reward: float, terms: Sequence[dict[str, Any]]) -> bool:
        value = next((term["value"] for term in terms if term["name"] == self.term), None)
        return bool(reward >= self.reward_mark - ROUNDING if value is None else value >= self.term_mark - ROUNDING)


def passing_under(reward: RewardSpec, pass_mark: float) -> Passing:
    for term in reward.terms:
        if isinstance(term, ConfidenceComponent):
            place = [each.name for each in reward.terms].index(term.correct)
            return Passing(pass_mark, term.correct, place, term.pass_mark)
    return Passing(pass_mark)
