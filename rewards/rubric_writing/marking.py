"""Marks replies by written criteria, on a scale that does not depend on how many points a writer hands out."""

from collections.abc import Sequence
from dataclasses import dataclass

from rewards.aggregation import decided
from rewards.criteria import Criterion, Verdict
from rewards.judges.ledger import Ledger
from rewards.judges.prompting import Case
from rewards.judges.spec import Judge
from rewards.judges.verdicts import Sheet, verdicts_on
from rewards.types import Completion, Example, Score

# Replies to one example, and the criteria to mark them by.
Paper = tuple[Example, Sequence[Completion], Sequence[Criterion]]


@dataclass(frozen=True)
class Marker:
    judge: Judge
    ledger: Ledger
    use_probabilities: bool
    criteria_per_call: int

    def mark(self, papers: Sequence[Paper]) -> list[list[Score]]:
        """(earned − N) / (P − N), where P and N total the positive and the negative points."""
        sheets = [
            Sheet(example, reply, Case.of(example, reply), criteria)
            for example, replies, criteria in papers
            for reply in replies
        ]
        found = verdicts_on(self.judge, sheets, self.ledger, self.criteria_per_call)
        scores = map(self._score, (sheet.criteria for sheet in sheets), found)
        return [[next(scores) for _ in replies] for _, replies, _ in papers]

    def _score(self, criteria: Sequence[Criterion], verdicts: list[Verdict]) -> Score:
        if failed := next((verdict for verdict in verdicts if verdict.probability is None), None):
            return Score(None, failed.explanation, verdicts=tuple(verdicts))
        met = [verdict.probability or 0.0 for verdict in verdicts]
        met = met if self.use_probabilities else list(map(decided, criteria, met))
        earned = sum(criterion.points * share for criterion, share in zip(criteria, met, strict=True))
        least = sum(min(criterion.points, 0) for criterion in criteria)
        most = sum(max(criterion.points, 0) for criterion in criteria)
        explanation = f"Earns {earned:.3g} points, on {least:g} to {most:g}."
        return Score((earned - least) / (most - least), explanation, verdicts=tuple(verdicts))
