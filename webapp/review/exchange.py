"""Items and their labels as they travel between projects. One item is one line of the JSONL export."""

import hashlib
import json
import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from rewards.criteria import Criterion
from rewards.types import Message
from webapp.review.answers import Answers
from webapp.review.marks import contradicts
from webapp.review.questions import Questions

StreamName = Literal["audit", "targeted", "manual", "imported"]

_ITEM_KEY = re.compile(r"item-[0-9a-f]{16}")


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class QueueRecord(_Record):
    name: str = Field(min_length=1)
    questions: Questions
    guidelines: str = ""  # Only with a queue's first item.


class RubricRecord(_Record):
    name: str
    digest: str


class LabelRecord(_Record):
    id: UUID | None = None
    rater: str = Field(min_length=1, max_length=255)
    kind: Literal["first", "repeat", "adjudication"] = "first"
    answers: Answers
    blind: bool = False
    seconds: float | None = None
    created_at: datetime | None = None
    superseded: bool = False
    withdrawn: bool = False

    @field_validator("created_at")
    @classmethod
    def _has_a_zone(cls, moment: datetime | None) -> datetime | None:
        if moment and moment.year in (MINYEAR, MAXYEAR):  # In UTC it may fall outside the calendar.
            raise ValueError(f"The year {moment.year} cannot be right. Give a real date, or none.")
        return moment.replace(tzinfo=UTC) if moment and not moment.tzinfo else moment


class ItemRecord(_Record):
    item: str = Field(min_length=1)
    queue: QueueRecord
    prompt: list[Message] = Field(min_length=1)
    replies: list[str] = Field(min_length=1)
    reference: str | None = None
    criteria: list[Criterion] = []
    rubric_guidelines: str = ""
    rubric_version: RubricRecord | None = None
    stream: StreamName = "imported"
    probability: float | None = Field(None, ge=0, le=1)
    selector: str = Field("", max_length=40)
    why: str = ""
    gold: Answers | None = None
    source: dict[str, Any] | None = None  # The run, step and scores. They are for the reader, and are not imported.
    labels: list[LabelRecord] = []

    @model_validator(mode="after")
    def _answers_fit(self) -> Self:
        unit, count = self.queue.questions.unit, len(self.replies)
        if not {"reply": count == 1, "pair": count == 2, "group": count > 1}[unit]:
            raise ValueError(f"Its questions are about a {unit}, but the number of its replies is {count}.")
        for label in self.labels:
            if misfit := self._misfit(label.answers):
                raise ValueError(f"{label.rater}'s label {misfit}.")
        if self.gold and (misfit := self._misfit(self.gold)):
            raise ValueError(f"The gold answer {misfit}.")
        return self

    def _misfit(self, answers: Answers) -> str:
        criteria, replies, top = len(self.criteria), len(self.replies), self.queue.questions.rating_top
        if len(answers.verdicts) not in (0, criteria):
            return f"has {len(answers.verdicts)} verdicts for {criteria} criteria"
        if len(answers.ranks) not in (0, replies):
            return f"has {len(answers.ranks)} ranks for {replies} replies"
        if answers.correct_replies and replies == 1:
            return "has “correct_replies” for a single reply, which takes “correct”"
        if len(answers.correct_replies) not in (0, replies):
            return f"has {len(answers.correct_replies)} values in “correct_replies” for {replies} replies"
        if contradicts(answers.ranks, answers.correct_replies):
            return "does not rank the replies that it marks correct above the others"
        if top and (answers.rating or 0) > top:
            return f"has a rating of {answers.rating} on a scale of 1 to {top}"
        if any(objection.criterion >= criteria for objection in answers.objections):
            return "objects to a criterion that the item does not have"
        if any(span.reply >= replies or span.end > len(self.replies[span.reply]) for span in answers.spans):
            return "highlights text beyond the end of the reply"
        return ""

    @property
    def content(self) -> list[Any]:
        """What an expert was shown."""
        parts = self.model_dump(mode="json", include={"prompt", "replies", "reference", "criteria"})
        return list(parts.values())

    @property
    def key(self) -> str:
        """A name such as 7 may be another item's in another file, so it is told apart by its text."""
        return self.item if _ITEM_KEY.fullmatch(self.item) else item_key(self.item, self.content)


def item_key(*identity: Any) -> str:
    return "item-" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
