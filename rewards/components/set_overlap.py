import math
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from rewards.answers.parts import named_part
from rewards.answers.plain import plain_answer
from rewards.answers.weighted_sets import weighted_set
from rewards.component import ANSWERS, Component
from rewards.context import StepContext
from rewards.registry import ADVANCED, Needs
from rewards.types import REFERENCE, Completion, CompletionGroup, Score

Weights = Mapping[str, float]
_LONGEST_SHOWN = 200


class SetOverlap(Component):
    """How far the reply's labels, with their weights, overlap a target's or the group's mean, from 0 to 1.

    With weights p and g, it is (Σ min(p, g) + s) / (Σ max(p, g) + s), where s is the smoothing. With no weights, no
    smoothing and no scaling, that is the Jaccard index.

    A set may be written as `joy 0.6, surprise 40%`, as a list with or without weights, or as JSON such as
    `{"joy": 0.6}` or `["joy"]`. Letter case and punctuation are ignored. A reply that names no label scores 0, and is
    left out of the group's mean, so that silence never beats a guess. The mean includes the reply itself.
    """

    title = "Set overlap"
    family = ANSWERS
    compares_completions = True

    kind: Literal["set_overlap"] = "set_overlap"
    against: Literal["column", "group"] = Field(
        "column", title="Compare with", description="A column of targets, or the mean of the group's replies."
    )
    column: str = Field(REFERENCE, title="Column", description="It holds the target set.", min_length=1)
    part: str = Field(
        "",
        title="Part of the reply",
        description="The heading, tag or JSON key that the labels stand under. Empty is the whole reply.",
        max_length=100,
    )
    smoothing: float = Field(0.1, title="Smoothing", description="Added above and below the line.", ge=0)
    normalise: bool = Field(
        True,
        title="Scale each set's weights to add up to 1",
        description="Then shares, percentages and counts mean the same.",
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column} if self.against == "column" else ()))

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        return [self._score_group(group) for group in groups]

    def _score_group(self, group: CompletionGroup) -> list[Score]:
        predictions = [self._predicted(completion) for completion in group.completions]
        if self.against == "group":
            target = _mean([each for each in predictions if each])
        elif not (target := self._scaled(weighted_set(group.example.column(self.column)))):
            return [Score.unscored(f"This example's “{self.column}” holds no labels.")] * len(predictions)
        return [self._score(predicted, target) for predicted in predictions]

    def _predicted(self, completion: Completion) -> Weights:
        text = named_part(completion.answer, self.part) if self.part.strip() else plain_answer(completion)
        if text is None:  # A reply often leaves out the heading that it was to begin with.
            text = plain_answer(completion).partition("\n")[0]
        return self._scaled(weighted_set(text))

    def _scaled(self, weights: Weights) -> Weights:
        if not (weights and self.normalise):
            return weights
        largest = max(weights.values())  # First, since huge weights would overflow their sum.
        total = math.fsum(weight / largest for weight in weights.values())
        return {label: weight / largest / total for label, weight in weights.items()}

    def _score(self, predicted: Weights, target: Weights) -> Score:
        if not predicted:
            return Score(0.0, "It names no labels.")
        pairs = [(predicted.get(label, 0.0), target.get(label, 0.0)) for label in {**predicted, **target}]
        shared, either = sum(map(min, pairs)), sum(map(max, pairs))
        whose = "the group's mean" if self.against == "group" else "the target"
        explanation = f"It shares {shared:.3g} of {either:.3g} with {whose}: {_shown(target)}."
        return Score((shared + self.smoothing) / (either + self.smoothing), explanation, _shown(predicted))


def _mean(sets: Sequence[Weights]) -> Weights:
    mean: dict[str, float] = {}
    for label, weight in (pair for each in sets for pair in each.items()):
        mean[label] = mean.get(label, 0.0) + weight / len(sets)
    return mean


def _shown(weights: Weights) -> str:
    text = ", ".join(f"{label} {weight:.2g}" for label, weight in weights.items())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
