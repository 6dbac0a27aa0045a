from dataclasses import replace
from typing import Literal

from pydantic import Field

from rewards.components.rubric import RubricScore
from rewards.judges.spec import Judge
from rewards.judges.verdicts import Sheet
from rewards.registry import ADVANCED
from rewards.types import Completion, Example, Score


class RatedRubric(RubricScore):
    """A rubric whose judge scores each criterion out of 100, so that a reply can meet one in part.

    A criterion's points are its importance. With the default aggregation and no faults, the score is
    Σ importance · score / (100 · Σ importance). A score that cannot be read leaves the rollout unscored. Criteria with
    a rule or a scale are checked as in the `rubric` term.
    """

    title = "Rubric, scored out of 100"
    paper = "LLM-as-a-Tutor (arXiv 2607.04412)"
    judge_kinds = ("endpoint", "chat")  # type: ignore[assignment]

    kind: Literal["rated_rubric"] = "rated_rubric"  # type: ignore[assignment]
    judge: Judge = Field(title="Judge")
    criteria_per_call: int = Field(
        1, title="Criteria per call", description="Each is scored by itself.", ge=1, le=1, json_schema_extra=ADVANCED
    )

    def _sheet(self, example: Example, completion: Completion) -> Sheet | Score:
        sheet = super()._sheet(example, completion)
        return replace(sheet, out_of=100) if isinstance(sheet, Sheet) else sheet
