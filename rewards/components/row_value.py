import math
from typing import Literal

from pydantic import Field

from rewards.component import DERIVED, PointwiseComponent
from rewards.listed import listed
from rewards.registry import Needs
from rewards.types import Completion, Example, Score


class RowValue(PointwiseComponent):
    """A number from the example's own row, whatever the reply. It lets a formula treat kinds of row differently, as in
    `safety if sensitive else helpfulness`.

    The column holds a number, true or false, or one of the tags in `values`, in any letter case. Of a list of tags,
    the first that is in `values` counts. A row with anything else is unscored, so a mistyped tag is noticed.
    """

    title = "Value from the row"
    family = DERIVED

    kind: Literal["row_value"] = "row_value"
    column: str = Field(title="Column", description="It holds a number or a tag.", min_length=1, examples=["task"])
    values: dict[str, float] = Field(
        {}, title="Tags' values", description='Such as {"sensitive": 1, "benign": 0}. Empty reads a number.'
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column}))

    def score(self, example: Example, completion: Completion) -> Score:
        tags = [str(tag).strip().casefold() for tag in listed(example.value(self.column))]
        if not tags:
            return Score.unscored(f"This example has no “{self.column}”.")
        known = {tag.strip().casefold(): value for tag, value in self.values.items()}
        for tag in tags:
            if (value := known.get(tag) if known else _number(tag)) is not None:
                return Score(value, f"Its “{self.column}” is {tag[:60]}.")
        wanted = f"one of {', '.join(self.values)}" if known else "a number"
        return Score.unscored(f"This example's “{self.column}”, “{', '.join(tags)[:60]}”, is not {wanted}.")


def _number(text: str) -> float | None:
    try:
        number = float({"true": "1", "yes": "1", "false": "0", "no": "0"}.get(text, text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
