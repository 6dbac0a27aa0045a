"""Terms that build on the scores of earlier terms, so that any check can stand for "correct" or "quality"."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from rewards.component import DERIVED, Component
from rewards.context import StepContext
from rewards.types import Completion, CompletionGroup, Example, Score


@dataclass(frozen=True)
class Scored:
    """A completion that every term being read has given a value."""

    group: int  # Its group's place in the batch.
    example: Example
    completion: Completion
    values: dict[str, float]
    scores: dict[str, Score]


class DerivedComponent(Component):
    """Name the terms to read in settings marked `TERM`. Where one is unscored or not applicable, so is this."""

    family = DERIVED

    @abstractmethod
    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        """A score for each of the whole batch, in order."""

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        rows = [
            [self._read(number, group, place) for place in range(len(group.completions))]
            for number, group in enumerate(groups)
        ]
        batch = [one for row in rows for one in row if isinstance(one, Scored)]
        derived = iter(self.derive(batch, context) if batch else ())
        return [[next(derived) if isinstance(one, Scored) else one for one in row] for row in rows]

    def _read(self, number: int, group: CompletionGroup, place: int) -> Scored | Score:
        scores = {name: group.scores[name][place] for name in self.reads()}
        values = {name: score.value for name, score in scores.items() if score.value is not None}
        lacking = [name for name in scores if name not in values]
        if failed := [name for name in lacking if scores[name].applicable]:
            return Score.unscored(f"It reads “{failed[0]}”, which is unscored.")
        if lacking:
            return Score.not_applicable(f"It reads “{lacking[0]}”, which does not apply here.")
        return Scored(number, group.example, group.completions[place], values, scores)
