from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.editing.edits import Edit
from rewards.editing.patterns import PatternModel, operations
from rewards.editing.term import EditCheck
from rewards.listed import listed
from rewards.registry import LONG_TEXT, Needs
from rewards.templates import MissingFromExample
from rewards.types import Example

_FEWEST = 5
_FORM = "Write each as the sentence before, then =>, then the sentence after."

_fitted = lru_cache(maxsize=16)(PatternModel)


class EditConformity(EditCheck):
    """The share of the reply's edits that are shaped like your example edits, to a small model that is fitted to them.

    `accepted_edits` describes the reply's format. An edit becomes a sequence of operations on words: keep, or delete,
    insert or replace so many (1, 2, up to 4, up to 8, or more). A smoothed bigram model is fitted to the examples'
    sequences, and an edit passes if it is no more surprising than most of them. The model sees shapes, and no words.

    Each example is one edit: `It is a dumb plan. => It is a poor plan.` Give them here, or in a column as such lines or
    as pairs, or both. A row's model is fitted to these and its own. It takes five, and hundreds are better.
    """

    title = "Edits resemble examples"

    kind: Literal["edit_conformity"] = "edit_conformity"
    column: str = Field("", title="Examples' column", description="Optional. It lists example edits for its row.")
    examples: tuple[str, ...] = Field(
        (), title="Example edits", description=_FORM, validate_default=True, json_schema_extra=LONG_TEXT
    )
    coverage: float = Field(
        0.9, title="Share of the examples that pass", description="It sets the limit. Lower is stricter.", gt=0, le=1
    )

    @field_validator("examples")
    @classmethod
    def _are_enough_edits(cls, examples: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        for example in examples:
            if not _pair(example):
                raise ValueError(f"“{example[:60]}” is not an edit. {_FORM}")
        if len(examples) < _FEWEST and not info.data.get("column"):
            raise ValueError(f"Give at least {_FEWEST}, or name a column that has them. {_FORM}")
        return examples

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source, self.column} - {""}))

    def faults(self, example: Example, edits: Sequence[Edit]) -> list[str]:
        cell = listed(example.value(self.column)) if self.column else []
        own = [line for one in cell for line in (one.splitlines() if isinstance(one, str) else [one]) if line]
        pairs = [_pair(one) for one in (*self.examples, *own)]
        if None in pairs or len(pairs) < _FEWEST:
            raise MissingFromExample(f"This example needs {_FEWEST} or more edits in “{self.column}”. {_FORM}")
        model = _fitted(tuple(pairs))
        limit, shapes = model.limit(self.coverage), (operations(edit.sentence, edit.edited) for edit in edits)
        return ["" if model.surprisal(shape) <= limit else f"is unusual: {', '.join(shape[:9])}" for shape in shapes]


def _pair(example: Any) -> tuple[str, str] | None:
    match example.split("=>") if isinstance(example, str) else example:
        case [str(before), str(after)] | {"before": str(before), "after": str(after)} if (
            before.split() != after.split()
        ):
            return before, after
    return None
