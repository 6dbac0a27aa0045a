from typing import Literal

from pydantic import Field

from rewards.answers.choices import ChoiceReader
from rewards.answers.confidence import answer_to_check
from rewards.answers.options import Options, options_in_cell, options_of
from rewards.component import ANSWERS, PointwiseComponent
from rewards.registry import ADVANCED, Needs
from rewards.types import REFERENCE, Completion, Example, Score


class MultipleChoice(PointwiseComponent):
    """1 if the reply chooses the right option, by its letter or its text; otherwise 0. A reply that offers several
    options scores 0.
    """

    title = "Multiple choice"
    family = ANSWERS
    can_be_rule = True

    kind: Literal["multiple_choice"] = "multiple_choice"
    column: str = Field(
        REFERENCE, title="Compare with", description="The column that holds the right option.", min_length=1
    )
    reference_is: Literal["letter_or_text", "index_from_0", "index_from_1"] = Field(
        "letter_or_text", title="That column holds", description="MMLU, for one, counts its options from 0."
    )
    options_column: str = Field(
        "",
        title="Options column",
        description="Empty looks in “choices”, “options”, a column for each letter, and then the prompt.",
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column, self.options_column} - {""}))

    def score(self, example: Example, completion: Completion) -> Score:
        reference = example.column(self.column)
        if reference is None:
            return Score.unscored(f"This example has no “{self.column}”.")
        options = options_in_cell(example.value(self.options_column)) if self.options_column else options_of(example)
        if self.options_column and not options:
            return Score.unscored(f"This example's “{self.options_column}” does not hold a list of options.")
        reader = ChoiceReader(options)
        right = reader.named(self._as_letter(reference.strip()))
        if len(right) != 1:
            return Score.unscored(self._unreadable(reference.strip(), options))
        chosen = reader.chosen(answer_to_check(completion.answer, options.get(min(right), "")))
        if not chosen:
            return Score(0.0, "The reply chooses no option.")
        letters = ", ".join(sorted(chosen))
        if len(chosen) > 1:
            return Score(0.0, "The reply offers more than one option.", letters)
        return Score(float(chosen == right), f"The reply chooses {letters}; the right option is {min(right)}.", letters)

    def _as_letter(self, reference: str) -> str:
        if self.reference_is == "letter_or_text":
            return reference
        first = int(self.reference_is == "index_from_1")
        letters = {str(first + index): chr(ord("A") + index) for index in range(26)}
        return letters.get(reference.removesuffix(".0"), "")

    def _unreadable(self, reference: str, options: Options) -> str:
        found = f"of the options {', '.join(options)}" if options else "letter, and no options were found"
        advice = " If it is an option's number, set reference_is." if reference.isdecimal() else ""
        return f"This example's “{self.column}”, “{reference[:60]}”, is not one {found}.{advice}"
