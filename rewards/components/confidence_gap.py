import hashlib
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, Field

from rewards.context import StepContext
from rewards.correctness import ConfidenceComponent
from rewards.derived import Scored
from rewards.registry import Needs
from rewards.types import Example, Score


class Accuracies(BaseModel):
    by_prompt: dict[str, float] = {}
    # A group that grows is scored again in its step, so what a step measures counts only from the next.
    step: int = 0
    measured: dict[str, float] = {}


class ConfidenceGap(ConfidenceComponent):
    """How far the stated confidence is from how often the model gets this prompt right, from 0 to 1. Give it a negative
    weight.

    Score = (c − a)², and 1 where no confidence is stated. The reference accuracy a is the first of these that there is:

    1. With refreshing on, the share of the prompt's rollouts that were right when it was last trained on, which is an
       epoch ago. That is saved with checkpoints, and costs no extra samples.
    2. The row's own column, as a share or a percentage such as `25%`. The pass-rate stage writes `pass_rate`.
    3. The share of the present group that is right.

    It does not apply to a lone reply with neither of the first two, such as a held-out answer.
    """

    title = "Confidence against accuracy"
    compares_completions = True

    kind: Literal["confidence_gap"] = "confidence_gap"
    column: str = Field(
        "", title="Accuracy column", description="Such as “pass_rate”. Empty measures it from the prompt's rollouts."
    )
    refresh: bool = Field(
        True, title="Refresh each epoch", description="Otherwise the first value stays, however the model improves."
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column} - {""}))

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        state = context.states.of(self, Accuracies)
        if context.training and state.step != context.step:
            state.by_prompt |= state.measured
            state.step, state.measured = context.step, {}
        known = state.by_prompt
        groups = defaultdict(list)
        for one in batch:
            groups[one.group].append(one)
        scores: list[Score] = []
        measured = {}
        for group in groups.values():
            own = [one for one in group if not one.completion.added]
            key, present = _key(group[0].example), fmean(map(self.is_right, own)) if len(own) > 1 else None
            given = self._given(group[0].example)
            if isinstance(given, Score):
                scores += [given] * len(group)
                continue
            accuracy = next((each for each in (known.get(key), given, present) if each is not None), None)
            scores += [self._score(one, accuracy) for one in group]
            if present is not None and (self.refresh or (given is None and key not in known)):
                measured[key] = present
        if context.training:
            state.measured |= measured
        return scores

    def _given(self, example: Example) -> float | Score | None:
        cell = (example.column(self.column) or "").strip() if self.column else ""
        if not cell:
            return None
        try:
            accuracy = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
        except ValueError:
            accuracy = -1
        if 0 <= accuracy <= 1:
            return accuracy
        return Score.unscored(f"This example's “{self.column}”, “{cell[:60]}”, is not a share such as 0.25 or 25%.")

    def _score(self, one: Scored, accuracy: float | None) -> Score:
        if accuracy is None:
            return Score.not_applicable("One reply cannot show how often this prompt is answered rightly.")
        confidence = self.confidence(one)
        if confidence is None:
            return Score(1.0, "It states no confidence.")
        return Score((confidence - accuracy) ** 2, f"{confidence:.0%} confident, where {accuracy:.0%} are right.")


def _key(example: Example) -> str:
    asked = repr([(message.role, message.content) for message in example.prompt])
    return hashlib.sha256(asked.encode(errors="replace")).hexdigest()[:16]
