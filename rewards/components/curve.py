import math
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.registry import TERM
from rewards.types import Score


class Curve(DerivedComponent):
    """Another term's score, bent so that partial success earns more, or less, than its share.

    The score is first placed between the lowest and the highest, as p from 0 to 1. With strength k:

    | Shape | Gives | Partial success |
    |---|---|---|
    | `exponential` | (1 − k^(−p)) / (1 − k^(−1)) | Earns more if k > 1, and less if k < 1 |
    | `power` | p^k | Earns less if k > 1 |
    | `ease_out` | 1 − (1 − p)^k | Earns more if k > 1, and levels off at the top |

    A strength of 1 is a straight line. Give the other term a weight of 0, or it counts as well.
    """

    title = "Partial-credit curve"

    kind: Literal["curve"] = "curve"
    term: str = Field(title="Term", description="The name of a term above.", min_length=1, json_schema_extra=TERM)
    shape: Literal["exponential", "power", "ease_out"] = Field(
        "exponential",
        title="Shape",
        description="Above strength 1, power lowers partial credit and the others lift it.",
    )
    strength: float = Field(2.0, title="Strength", description="1 is a straight line.", ge=1e-6, le=1e6)
    lowest: float = Field(0.0, title="Lowest score", description="This or less gives 0.")
    highest: float = Field(1.0, title="Highest score", description="This or more gives 1.", validate_default=True)

    @field_validator("highest")
    @classmethod
    def _range_is_not_empty(cls, highest: float, info: ValidationInfo) -> float:
        if highest <= (lowest := info.data.get("lowest", -math.inf)):
            raise ValueError(f"Must be more than the lowest score, {lowest:g}. Try {lowest + 1:g}.")
        return highest

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        values = (one.values[self.term] for one in batch)
        return [Score(bent := self._bent(value), f"{value:.4g} becomes {bent:.4g}.") for value in values]

    def _bent(self, value: float) -> float:
        share = min(max((value - self.lowest) / (self.highest - self.lowest), 0.0), 1.0)
        if self.shape == "power" or self.strength == 1:
            return math.pow(share, self.strength)
        if self.shape == "ease_out":
            return 1 - math.pow(1 - share, self.strength)
        rate = -math.log(self.strength)
        return math.expm1(rate * share) / math.expm1(rate)
