from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.component import PointwiseComponent
from rewards.lengths import Unit, length_of
from rewards.sections import Tags, without_sections
from rewards.types import Completion, Example, Score


class LengthPenalty(PointwiseComponent):
    """How far the answer's length is outside a range, at a fixed cost for each word or token. Subtract it, or give it a
    negative weight.

    The score is min(`cap`, `cost` × the distance to the range), and 0 within it. Reasoning and the sections in
    `ignore_tags` do not count, so they can neither pad an answer nor push it over. The answer's tokens are then its
    share of the reply's, by characters. Outside a run, a token is taken to be four bytes.

    For a range that depends on the row, add one term for each, with `only_column`.
    """

    title = "Length penalty"

    kind: Literal["length_penalty"] = "length_penalty"
    unit: Unit = Field("tokens", title="Unit", description="What the range and the cost are counted in.")
    minimum: int = Field(0, title="Shortest", description="A shorter answer is penalised.", ge=0)
    maximum: int | None = Field(None, title="Longest", description="Empty is no limit.", ge=0, validate_default=True)
    cost: float = Field(0.01, title="Cost", description="Of each unit outside the range.", gt=0)
    cap: float = Field(1.0, title="Largest penalty", description="However far outside it is.", gt=0)
    ignore_tags: Tags = Field((), title="Sections to ignore", description="Names of tags, such as “plan”.")

    @field_validator("maximum")
    @classmethod
    def _range_means_something(cls, maximum: int | None, info: ValidationInfo) -> int | None:
        minimum = info.data.get("minimum")
        if maximum is None and minimum == 0:
            raise ValueError("Give a shortest or a longest length, or nothing is ever penalised.")
        if maximum is not None and maximum < (minimum or 0):
            raise ValueError(f"Must be at least the minimum, {minimum}.")
        return maximum

    def score(self, example: Example, completion: Completion) -> Score:
        length = length_of(completion, self.unit, without_sections(completion.answer, self.ignore_tags))
        short, over = self.minimum - length, 0 if self.maximum is None else length - self.maximum
        fault = f"{short:,} too few" if short > 0 else f"{over:,} too many" if over > 0 else "within the range"
        about = "About " if self.unit == "tokens" and completion.token_count is None else ""
        return Score(
            min(self.cap, self.cost * max(short, over, 0)), f"{about}{length:,} {self.unit}, which is {fault}."
        )
