import math
from bisect import bisect_left
from typing import Literal

from pydantic import Field

from rewards.answers.orderings import grades_in, order_in
from rewards.answers.plain import plain_answer
from rewards.component import ANSWERS, PointwiseComponent
from rewards.registry import Needs
from rewards.types import Completion, Example, Score


class Ranking(PointwiseComponent):
    """How well the reply orders the prompt's numbered items, from 0 to 1. It must name each once, or it scores 0.

    The column lists each item's grade, in the prompt's order, such as [0, 1, 0]; a grade above 0 is relevant. The reply
    gives the items' numbers, from 1, best first: "2, 1, 3", "[2] > [1] > [3]", or one to a line.

    | Metric | Score |
    |---|---|
    | `auc` | The share of pairs of a relevant and an irrelevant item that are in the right order |
    | `ndcg` | The sum of (2^grade − 1) / log₂(place + 1), over that of the best order |
    | `valid` | 1 for any whole order, as a reward for the format |

    AUC does not apply to a list that lacks either class, nor NDCG to one whose grades are all equal. The guard catches
    only an exact copy of the prompt's order, so shuffle the items too, with the stage `shuffle_items`.
    """

    title = "Ranking quality"
    family = ANSWERS

    kind: Literal["ranking"] = "ranking"
    column: str = Field(
        "relevance", title="Grades' column", description="A list with a grade for each item.", min_length=1
    )
    metric: Literal["auc", "ndcg", "valid"] = Field(
        "auc", title="Metric", description="Valid checks only that each item is named once."
    )
    cutoff: int = Field(0, title="Places that count", description="For NDCG. 0 is all of them.", ge=0)
    guard: bool = Field(
        True,
        title="Nothing for repeating the prompt's order",
        description="Unless that order is already the best.",
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column}))

    def score(self, example: Example, completion: Completion) -> Score:
        grades = grades_in(example, self.column)
        if self.metric == "auc" and (all(grades) or not any(grades)):
            return Score.not_applicable("The list needs both a relevant and an irrelevant item.")
        if self.metric == "ndcg" and len(set(grades)) == 1:
            return Score.not_applicable("Every item has the same grade.")
        if (order := order_in(plain_answer(completion), len(grades))) is None:
            return Score(0.0, f"It does not give each of the numbers 1 to {len(grades):,} once.")
        shown = ", ".join(map(str, order))
        if self.metric == "valid":
            return Score(1.0, "It names each item once.", shown)
        ranked = [grades[number - 1] for number in order]
        value = _auc(ranked) if self.metric == "auc" else self._gain(ranked) / self._gain(sorted(grades, reverse=True))
        if self.guard and value < 1 and order == sorted(order):
            return Score(0.0, "It repeats the prompt's order, which is not the best.", shown)
        return Score(value, f"{self.metric.upper()} is {value:.3f}.", shown)

    def _gain(self, ranked: list[float]) -> float:
        counted = enumerate(ranked[: self.cutoff or None], start=1)
        return sum(math.expm1(grade * math.log(2)) / math.log2(place + 1) for place, grade in counted)


def _auc(ranked: list[float]) -> float:
    relevant = [place for place, grade in enumerate(ranked) if grade]
    above = [bisect_left(relevant, place) for place, grade in enumerate(ranked) if not grade]
    return sum(above) / (len(relevant) * len(above))
