from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.component import REWRITING
from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.editing.edits import Original
from rewards.registry import TERM, Needs
from rewards.rewriting import source_setting
from rewards.templates import MissingFromExample
from rewards.types import Score


class AcceptedEdits(DerivedComponent):
    """The mean, over the reply's edits, of the share of checks that each passes. It also applies those that pass them
    all, so that a later term can score the edited text.

    The reply is a JSON list such as `[{"sentence": 2, "span": "dumb", "replacement": "poor"}]`, which may be fenced,
    stand in prose, or give each edit as a list of those three. Sentences count from 1. The original is a text or, so
    that the prompt can number it the same way, a list of sentences.

    An edit fails every check if its sentence or span does not exist, it changes nothing, it overlaps an earlier edit,
    or it comes after the fiftieth. A reply with no edits scores 0. The checks are `edit_similarity`, `edit_fluency`
    and `edit_conformity` terms above, each with a weight of 0. `text_classifier` can read the edited text.
    """

    title = "Accepted edits"
    family = REWRITING

    kind: Literal["accepted_edits"] = "accepted_edits"
    checks: tuple[str, ...] = Field(
        title="Checks", description="The names of terms above that check edits.", min_length=1, json_schema_extra=TERM
    )
    source: str = source_setting()

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source}))

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        return [self._score(one) for one in batch]

    def _score(self, one: Scored) -> Score:
        try:
            original = Original.of(one.example, self.source)
        except MissingFromExample as missing:
            return Score.unscored(str(missing))
        passed = {name: original.edits_in(score.extracted or "") for name, score in one.scores.items()}
        for name, edits in passed.items():
            if None in edits or (one.values[name] and not edits):
                return Score.unscored(f"“{name}” is not a term that checks edits to “{self.source}”.")
        first, *others = passed.values()
        accepted = [edit for edit in first if edit and all(edit in edits for edits in others)]
        edited = original.with_edits(accepted) if accepted else None
        return Score(fmean(one.values.values()), f"Edits that pass every check: {len(accepted)}.", edited)
