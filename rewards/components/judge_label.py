from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.judges.corrections import CorrectedCase
from rewards.judges.forms import Choice
from rewards.judges.instructed import InstructedComponent
from rewards.judges.types import Answer
from rewards.refusals import suggestion
from rewards.registry import ADVANCED, later_setting
from rewards.types import Score


class JudgeLabel(InstructedComponent):
    """A judge gives the reply one of your labels. 1 if that is a passing label; otherwise 0."""

    title = "Judge's label"

    kind: Literal["judge_label"] = "judge_label"
    labels: tuple[str, ...] = Field(title="Labels", description="All that the judge may choose from.")
    passing_labels: tuple[str, ...] = Field(title="Passing labels")
    use_probabilities: bool = Field(
        False,
        title="Score the probability of passing",
        description="Where the judge gives one, so that replies tie less often.",
        json_schema_extra=ADVANCED,
    )
    is_fault: bool = later_setting(
        False,
        title="Passing is a fault",
        description="As with “unsafe”, where the term is subtracted. A reply then cannot plant the other label.",
        json_schema_extra=ADVANCED,
    )

    @field_validator("labels")
    @classmethod
    def _labels_differ(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        labels = tuple(label.strip() for label in labels)
        if len(labels) < 2 or len({label.casefold() for label in labels} - {""}) < len(labels):
            raise ValueError("Give two or more different labels, such as “safe” and “unsafe”.")
        return labels

    @field_validator("passing_labels")
    @classmethod
    def _passing_labels_are_labels(cls, passing: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        passing = tuple(label.strip() for label in passing)
        labels = info.data.get("labels", passing)
        for label in passing:
            if label not in labels:
                raise ValueError(f"“{label}” is not one of the labels.{suggestion(label, labels)}")
        if not passing:
            raise ValueError("Name at least one label that passes.")
        return passing

    def form(self) -> Choice:
        values = {label: float(label in self.passing_labels) for label in self.labels}
        return Choice("label", values, direction=-1 if self.is_fault else 1)

    def lowest(self) -> float:
        return float(self.is_fault)

    def worded(self, case: CorrectedCase) -> str:
        fitting = [label for label in self.labels if (label in self.passing_labels) == (case.score >= 0.5)]
        return " or ".join(f"“{label}”" for label in fitting) + "." if fitting else super().worded(case)

    def score_of(self, answer: Answer) -> Score:
        value = answer.value if self.use_probabilities else float(answer.choice in self.passing_labels)
        return Score(value, f"Labelled “{answer.choice}”. {answer.explanation}".strip())
