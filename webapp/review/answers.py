"""The content of a label. Replies are counted in the item's own order, never in the order that an expert saw."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from webapp.text import storable


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Span(_Part):
    """A highlighted stretch of a reply's raw text, in code points."""

    reply: int = Field(0, ge=0)
    start: int = Field(ge=0)
    end: int = Field(ge=0)
    text: str
    note: str = ""


class Objection(_Part):
    """An expert's “this criterion is wrong”."""

    criterion: int = Field(ge=0)
    note: str = ""


class Answers(_Part):
    """None is “can't tell” or not asked, and is never a no."""

    # One for each of the item's criteria: 1 is met, and a scale's levels are evenly spaced from 0 to 1.
    verdicts: tuple[Annotated[float, Field(ge=0, le=1)] | None, ...] = ()
    objections: tuple[Objection, ...] = ()
    correct: bool | None = None
    # One for each reply of a pair or a group.
    correct_replies: tuple[bool | None, ...] = ()
    correction: str = ""
    rating: int | None = Field(None, ge=1)
    # Each reply's place. 1 is best, and equals share a place.
    ranks: tuple[Annotated[int, Field(ge=1)], ...] = ()
    tags: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    note: str = ""
    declined: Literal["", "cant_tell", "outside_field"] = ""

    def as_stored(self) -> dict[str, Any]:
        """One form for labels and gold, since stored answers are compared as they stand."""
        stored: dict[str, Any] = storable(self.model_dump(mode="json", exclude_defaults=True))
        return stored
