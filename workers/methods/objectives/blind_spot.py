from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from rewards.registry import ADVANCED, Needs
from rewards.types import REFERENCE
from workers.methods.objectives.diagnostic import Diagnostic

if TYPE_CHECKING:
    from workers.spec import RunSpec

_ANSWER = "{answer}"
# The paper's claim is that the blind spot appears from this spectral radius on.
FLAGGED_FROM = 1.0


class BlindSpotProbe(Diagnostic):
    """Shows a model the same wrong answer as the user's text and as its own, and counts how often it corrects each.

    blind spot = 1 − own correction rate / external correction rate
    """

    title = "Blind-spot probe"
    paper = "SPARC, arXiv:2607.09803"
    engine = "workers.engine.blind_spot:BlindSpotAttempt"
    needs_reward = True

    kind: Literal["blind_spot_probe"] = "blind_spot_probe"
    limit: int = Field(100, title="Examples to use", description="A fixed random sample, up to 1,000.", ge=1, le=1000)
    wrong_column: str = Field(
        "",
        title="Column of wrong answers",
        description="Optional. Without one, a number has its last digit raised by one, and any other answer is "
        "swapped for the next example's.",
        max_length=200,
    )
    pass_mark: float = Field(0.5, title="Pass mark", description="A reward of this much or more is a correction.")
    radius_examples: int = Field(
        0,
        title="Spectral radii to estimate",
        description="For so many examples, up to 32. It tries a theory that is unconfirmed. 0 is none.",
        ge=0,
        le=32,
    )
    statement: str = Field(
        f"The answer is {_ANSWER}.",
        title="Wording of the error",
        description=f"Use {_ANSWER} alone where the column holds whole replies.",
        max_length=1000,
        json_schema_extra=ADVANCED,
    )
    marker: str = Field(
        "Wait",
        title="Marker",
        description="It follows the model's own error in the third try.",
        max_length=200,
        json_schema_extra=ADVANCED,
    )
    revision: str = Field("", title="Revision", description="A commit of a model on the hub. Empty is the latest.")

    @field_validator("statement")
    @classmethod
    def _has_a_place_for_the_answer(cls, statement: str) -> str:
        if _ANSWER not in statement:
            raise ValueError(f"Put {_ANSWER} where the wrong answer goes.")
        return statement

    @field_validator("marker")
    @classmethod
    def _is_not_blank(cls, marker: str) -> str:
        if not marker.strip():
            raise ValueError("Give a word or two, such as “Wait”.")
        return marker.strip()

    def needs(self) -> Needs:
        return Needs(columns=frozenset({REFERENCE}))

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        return max(math.ceil(min(self.limit, example_count) / spec.prompts_per_step), 1)

    def stating(self, answer: str) -> str:
        return self.statement.replace(_ANSWER, answer)

    def corrects(self, continuation: str, reward: float | None) -> bool | None:
        """Saying nothing leaves the error standing, whatever a reward makes of an empty text."""
        if not continuation.strip():
            return False
        return None if reward is None else reward >= self.pass_mark
