"""What a queue asks of its experts."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Unit = Literal["reply", "pair", "group"]
Measure = Literal["correctness", "criteria", "rating"]


class Questions(BaseModel):
    """A pair or a group is ranked. Criteria, correctness and a rating are asked of a single reply."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: Unit = "reply"
    criteria: bool = False
    correctness: bool = False
    each_correct: bool = Field(False, description="Which replies of a pair or a group are correct.")
    rating_top: int = Field(0, ge=0, le=10, description="A rating runs from 1 to this. 0 asks for none.")
    tags: tuple[str, ...] = ()
    spans: bool = True
    show_reference: bool = False
    score_from: Measure | None = Field(None, description="Which answer is the experts' score, if several are asked.")
    term: str = Field("", description="The term that it is set against. See `scores.judge_score` for the default.")

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.rating_top == 1:
            raise ValueError("A rating needs two or more levels, such as 5.")
        if self.unit != "reply" and self.measures:
            raise ValueError("Criteria, correctness and a rating are asked of one reply at a time.")
        if self.unit == "reply" and self.each_correct:
            raise ValueError("Which replies are correct is asked of a pair or a group. Of one reply, ask correctness.")
        if self.unit == "reply" and not (self.measures or self.tags or self.spans):
            raise ValueError("Ask at least one thing, such as whether the reply is correct.")
        if self.score_from and self.score_from not in self.measures:
            raise ValueError(f"The experts' score cannot come from {self.score_from}, which they are not asked for.")
        return self

    @property
    def measures(self) -> tuple[Measure, ...]:
        asked: dict[Measure, object] = {
            "correctness": self.correctness,
            "criteria": self.criteria,
            "rating": self.rating_top,
        }
        return tuple(measure for measure, is_asked in asked.items() if is_asked)

    @property
    def measure(self) -> Measure | None:
        return self.score_from or next(iter(self.measures), None)
