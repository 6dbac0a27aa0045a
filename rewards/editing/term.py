"""What the terms that check each edit of a reply have in common."""

from abc import abstractmethod
from collections.abc import Sequence

from rewards.answers.plain import plain_answer
from rewards.component import REWRITING, Component
from rewards.context import StepContext
from rewards.editing.edits import Edit, Original, written
from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.rewriting import source_setting
from rewards.templates import MissingFromExample
from rewards.types import CompletionGroup, Example, Score

_FAULTS_SHOWN = 3


class EditCheck(Component):
    """Scores the share of a reply's edits that pass, and gives those edits as what it extracted."""

    family = REWRITING

    source: str = source_setting()

    @abstractmethod
    def faults(self, example: Example, edits: Sequence[Edit]) -> list[str]:
        """Why each edit fails, to follow "Edit 2"; empty if it passes."""

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source}))

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        return [self._score_group(group) for group in groups]

    def _score_group(self, group: CompletionGroup) -> list[Score]:
        try:
            original = Original.of(group.example, self.source)
            replies = [original.edits_in(plain_answer(completion)) for completion in group.completions]
            distinct = list(dict.fromkeys(edit for edits in replies for edit in edits if edit))
            faults = dict(zip(distinct, self.faults(group.example, distinct) if distinct else (), strict=True))
        except (MissingFromExample, Refusal) as error:
            return [Score.unscored(str(error))] * len(group.completions)
        return [_score(edits, faults) for edits in replies]


def _score(edits: list[Edit | None], faults: dict[Edit, str]) -> Score:
    if not edits:
        return Score(0.0, "The reply lists no edits.")
    reasons = [faults[edit] if edit else "is not a change to a span of its own in that sentence" for edit in edits]
    passed = [edit for edit in edits if edit and not faults[edit]]
    notes = [f"Edit {number} {reason}." for number, reason in enumerate(reasons, start=1) if reason][:_FAULTS_SHOWN]
    explanation = " ".join([f"Passed {len(passed)} of {len(edits):,}.", *notes])
    return Score(len(passed) / len(edits), explanation, written(passed))
