from fractions import Fraction
from typing import Literal

from pydantic import Field

from rewards.answers.confidence import answer_to_check
from rewards.answers.quantities import Quantity, QuantityReader
from rewards.component import ReferenceComponent
from rewards.registry import ADVANCED
from rewards.types import Completion, Score

_FLOAT_ERROR = Fraction(1, 10**15)  # A computed 0.30000000000000004 is 0.3.


class Numeric(ReferenceComponent):
    """1 if the reply's final number is close enough to the reference, otherwise 0. It reads separators, fractions,
    percentages and units, so 1,500 m is 1.5 km. A reply that offers several numbers scores 0.

    Close enough is within either tolerance: |answer − reference| ≤ max(absolute, relative × |reference|).
    """

    title = "Number"

    kind: Literal["numeric"] = "numeric"
    absolute_tolerance: float = Field(
        0, title="Absolute tolerance", description="In the reference's unit. 0.5 accepts 9.5 to 10.5 for 10.", ge=0
    )
    relative_tolerance: float = Field(
        0, title="Relative tolerance", description="A share of the reference. 0.01 accepts 99 to 101 for 100.", ge=0
    )
    require_unit: bool = Field(
        False, title="Require the unit", description="Where the reference has one. A wrong unit always scores 0."
    )
    decimal_comma: bool = Field(
        False, title="Decimal comma", description="Numbers are written as 1.234,5.", json_schema_extra=ADVANCED
    )

    def compare(self, completion: Completion, reference: str) -> Score:
        reader = QuantityReader(decimal_comma=self.decimal_comma)
        references = reader.final(reference)
        if len({quantity.value for quantity in references}) != 1 or references[0].in_formula:
            advice = " If its comma is a decimal mark, set decimal_comma." if "," in reference else ""
            return Score.unscored(f"This example's “{self.column}”, “{reference[:60]}”, is not one number.{advice}")
        expected = references[0]
        given = reader.final(answer_to_check(completion.answer, reference), expected.unit)
        if not given:
            return Score(0.0, "No number was found in the reply.")
        offered = list(dict.fromkeys(quantity.text for quantity in given))
        extracted = ", ".join(offered)[:200]
        fault = next(filter(None, (self._fault(quantity, expected) for quantity in given)), None)
        if fault is None:
            return Score(1.0, f"Matches {expected.text}.", extracted)
        return Score(0.0, fault if len(offered) == 1 else "The reply offers more than one number.", extracted)

    def _fault(self, given: Quantity, expected: Quantity) -> str | None:
        if given.in_formula:
            return "It is a formula rather than a number. The maths answer term reads those."
        if given.bound != expected.bound:
            return "It is a bound rather than a number." if not expected.bound else f"Differs from {expected.text}."
        values = [given.value]
        if given.unit and expected.unit:
            if given.unit.dimensions != expected.unit.dimensions:
                return f"Its unit is not that of {expected.text}."
            values = [given.value * given.unit.size / expected.unit.size]
        elif self.require_unit and (expected.unit or (expected.is_percent and not given.is_percent)):
            return f"It lacks the unit of {expected.text}."
        elif given.is_percent != expected.is_percent:
            if given.unit or expected.unit:
                return f"Its unit is not that of {expected.text}."
            # Beside 25%, a bare number may be the share, 0.25, or the percentage with its sign left out.
            values.append(given.value / 100 if given.is_percent else given.value * 100)
        # Through text, so that a tolerance of 0.1 is exactly a tenth.
        absolute, relative = Fraction(str(self.absolute_tolerance)), Fraction(str(self.relative_tolerance))
        if given.value.denominator > 1 or expected.value.denominator > 1:
            relative = max(relative, _FLOAT_ERROR)
        if any(abs(value - expected.value) <= max(absolute, relative * abs(expected.value)) for value in values):
            return None
        return f"Differs from {expected.text}."
