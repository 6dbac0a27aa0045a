"""Replies that a judge got wrong, with the experts' answer, to be shown to it beside each new reply."""

import re
from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

from rewards.registry import FITTED

MOST_CASES = 24
_LONGEST = 1500  # Characters. Every later call pays for a case again.
ENTAILMENT_HAS_NO_PROMPT = (
    "An entailment model reads only the reply and the criterion, so it has no prompt to add cases to. "
    "Choose an endpoint or a local chat model as the judge."
)


class CorrectedCase(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    prompt: str
    reply: str
    score: float = Field(ge=0, le=1, description="The experts'. For a criterion, 1 is met.")
    criterion: str = Field("", description="Empty where the score is for the whole reply.")
    general: bool = Field(False, description="Its criterion is one example's own, so it is shown for all such.")
    note: str = ""

    @field_validator("prompt", "reply", "note")
    @classmethod
    def _one_kind_of_line_end(cls, text: str) -> str:
        """As TOML has, so that a reward is the same after a trip through its file."""
        return re.sub(r"\r+\n", "\n", text)

    def __str__(self) -> str:
        reply = " ".join(self.reply.split())
        subject = f" on “{self.criterion}”" if self.criterion else ""
        return f"{self.score:.2g}{subject} for “{reply[:60]}{'…' * (len(reply) > 60)}”"


# Left out of dumps while empty, so that a reward without any keeps its digest.
Corrections = Annotated[
    tuple[CorrectedCase, ...],
    Field(title="Corrected cases", max_length=MOST_CASES, json_schema_extra=FITTED, exclude_if=lambda cases: not cases),
]


def shortened(text: str) -> str:
    """As a case holds it."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]}\n[…]\n{text[-half:]}"


def cases_about(cases: Sequence[CorrectedCase], asked: Collection[str], shared: Collection[str]) -> list[CorrectedCase]:
    """Those that bear on a question about the `asked` criteria."""
    asks_an_own = any(text not in shared for text in asked)
    return [case for case in cases if case.criterion in asked or (case.general and asks_an_own)]
