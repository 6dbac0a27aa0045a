"""The reward component slot."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rewards.context import StepContext
from rewards.registry import ADVANCED, TERM, Method, Needs, Registry, marked
from rewards.templates import MissingFromExample, MissingFromReply
from rewards.types import REFERENCE, Completion, CompletionGroup, Example, Score

# The headings that forms list terms under.
ANSWERS, FORM, JUDGED, PROGRAMS = "Right answer", "Form and style", "Judged by a model", "Code"
REWRITING, CONFIDENCE, LIKELIHOOD, DERIVED = "Rewriting", "Confidence", "Likelihood", "Built on other terms"
FAMILIES = ANSWERS, FORM, JUDGED, PROGRAMS, REWRITING, CONFIDENCE, LIKELIHOOD, DERIVED


class Component(Method):
    """Scores a batch of groups. With a name and a weight, it is one term of a reward."""

    family: ClassVar[str] = FORM
    compares_completions: ClassVar[bool] = False  # Whether a score depends on the rest of the group.
    compares_groups: ClassVar[bool] = False  # Whether it depends on the other groups too.

    name: str = Field("", title="Name", description="Labels its chart. Defaults to the kind.", max_length=60)
    weight: float = Field(1.0, title="Weight", description="Negative is a penalty; 0 only charts it.")
    gate: float | None = Field(
        None,
        title="Gate",
        description="A reply that scores less than this here earns nothing from the other terms.",
        json_schema_extra=ADVANCED,
    )
    only_column: str = Field(
        "", title="Only for rows with", description="Empty is every row.", json_schema_extra=ADVANCED
    )
    only_values: tuple[str, ...] = Field(
        (),
        title="…holding one of",
        description="Empty is any value. A list of tags matches if one of them does.",
        json_schema_extra=ADVANCED,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_defaults_to_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and not values.get("name"):
            return {**values, "name": cls.model_fields["kind"].default}
        return values

    @field_validator("name")
    @classmethod
    def _name_is_one_line(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("Use one line of plain text, such as “correct”.")
        return name

    @field_validator("only_values")
    @classmethod
    def _values_have_a_column(cls, values: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if values and not info.data.get("only_column"):
            raise ValueError("Name the column that holds these values, such as “task”.")
        return values

    def applies_to(self, example: Example) -> bool:
        if not self.only_column:
            return True
        cell = example.value(self.only_column)
        held = {str(item).strip().casefold() for item in (cell if isinstance(cell, list) else [cell])} - {""}
        wanted = {value.strip().casefold() for value in self.only_values}
        return cell is not None and bool(held & wanted if wanted else held)

    @property
    def condition(self) -> str:
        """Which examples the term is for, to follow the word "examples"."""
        values = " or ".join(f"“{value}”" for value in self.only_values)
        return f"whose “{self.only_column}” is {values}" if values else f"that have “{self.only_column}”"

    def reads(self) -> tuple[str, ...]:
        """The earlier terms whose scores it is given, in `CompletionGroup.scores`."""
        settings = (getattr(self, name) for name, setting in type(self).model_fields.items() if marked(setting, TERM))
        return tuple(name for named in settings for name in ([named] if isinstance(named, str) else named) if name)

    @abstractmethod
    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        """A score for each completion of each group, in order."""

    def adjust(self, reward: float, score: float) -> float:
        """The reward once the terms are combined, for a term that corrects the whole rather than being a part."""
        return reward


class PointwiseComponent(Component):
    """A component that scores each completion by itself."""

    can_be_rule: ClassVar[bool] = False  # Whether a criterion may be checked by it. It must score from 0 to 1.

    @abstractmethod
    def score(self, example: Example, completion: Completion) -> Score: ...

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        return [[self.attempt(group.example, completion) for completion in group.completions] for group in groups]

    def attempt(self, example: Example, completion: Completion) -> Score:
        try:
            return self.score(example, completion)
        except MissingFromReply as missing:
            return Score(0.0, str(missing))
        except MissingFromExample as missing:
            return Score.unscored(str(missing))
        except Exception as error:  # Stored with this completion; its siblings go on.
            return Score.unscored(f"{type(error).__name__}: {error}")


class ReferenceComponent(PointwiseComponent):
    """A component that compares a completion with a column of its example."""

    family = ANSWERS
    can_be_rule = True

    column: str = Field(
        REFERENCE, title="Compare with", description="The column that holds the right answer.", min_length=1
    )

    @abstractmethod
    def compare(self, completion: Completion, reference: str) -> Score: ...

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column}))

    def score(self, example: Example, completion: Completion) -> Score:
        reference = example.column(self.column)
        if reference is None:
            return Score.unscored(f"This example has no “{self.column}”.")
        return self.compare(completion, reference)


COMPONENTS = Registry(Component, "rewards.components")
