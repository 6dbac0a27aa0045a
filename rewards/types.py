"""The vocabulary of scoring."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from rewards.criteria import Criterion, Verdict
from rewards.redaction import redact

PROMPT, REFERENCE, RUBRIC = "prompt", "reference", "rubric"


class Message(BaseModel):
    """One turn of a conversation. Extra keys, such as tool calls, pass through to the chat template."""

    model_config = ConfigDict(frozen=True, extra="allow")

    role: str
    content: str


class Example(BaseModel):
    """One row of a dataset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: tuple[Message, ...]
    reference: str | None = None
    rubric: tuple[Criterion, ...] = ()
    fields: dict[str, Any] = {}
    # Where each column that the import used up has gone, so that a grader written for the file still finds it:
    # "messages", "prompt" (its last message's text), "reference", "reference_json", "rubric" or "fields.NAME".
    moved: dict[str, str] = {}

    def value(self, name: str) -> Any:
        """A column by the name that it had in the file, or by the name of its part; None where there is none."""
        if name in self.fields:
            return self.fields[name]
        if place := self.moved.get(name) or (name in (PROMPT, "messages", REFERENCE, RUBRIC) and name):
            return self._at(place)
        known = (known for known in (*self.fields, *self.moved) if known.casefold() == name.casefold())
        return next(map(self.value, known), None)

    def column(self, name: str) -> str | None:
        """The text of the reference or of another column; None where this example has none."""
        value = self.reference if name == REFERENCE else self.value(name)
        return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def as_row(self) -> dict[str, Any]:
        """Every column that has a name here, for a grader to read."""
        return {name: self.value(name) for name in (PROMPT, "messages", REFERENCE, *self.moved, *self.fields)}

    def _at(self, place: str) -> Any:
        match place:
            case "messages":
                return [message.model_dump() for message in self.prompt]
            case "prompt":
                return self.prompt[-1].content if self.prompt else None
            case "reference":
                return self.reference
            case "reference_json":
                return None if self.reference is None else json.loads(self.reference)
            case "rubric":
                return [criterion.model_dump(mode="json", exclude_defaults=True) for criterion in self.rubric] or None
        return self.fields.get(place.removeprefix("fields."))


@dataclass(frozen=True)
class Completion:
    """What a reward sees of a rollout. The tokens are known only when a model wrote the text."""

    text: str
    token_count: int | None = None
    truncated: bool = False
    token_ids: Sequence[int] = field(default=(), compare=False, repr=False)
    episode_return: float | None = None  # What an environment gave the episode that it ends.
    # Put in its group by a training method, as a stored reply is. It says nothing of how the policy answers.
    added: bool = field(default=False, compare=False)
    earlier: tuple[Message, ...] = field(default=(), hash=False, repr=False)  # Its episode's turns after the prompt.

    @property
    def answer(self) -> str:
        """The text after any reasoning. A model that was cut off while still thinking has given no answer."""
        answer = self.text.rpartition("</think>")[2]
        return "" if answer.lstrip().startswith("<think>") else answer


@dataclass(frozen=True)
class Score:
    """One term's result. None means that scoring failed; a wrong answer is a real, low value."""

    value: float | None
    explanation: str = ""
    extracted: str | None = None
    applicable: bool = True
    verdicts: tuple[Verdict, ...] = ()

    @classmethod
    def unscored(cls, reason: str) -> "Score":
        return cls(None, redact(reason))  # It is stored and shown, and may quote any error.

    @classmethod
    def not_applicable(cls, reason: str) -> "Score":
        """For an example that the term is not meant for. It leaves the mean, and the other terms still count."""
        return cls(None, reason, applicable=False)


@dataclass(frozen=True)
class CompletionGroup:
    example: Example
    completions: Sequence[Completion]
    # From the earlier terms that this one reads: a score for each completion, by the term's name.
    scores: Mapping[str, Sequence[Score]] = field(default_factory=dict, compare=False)
    index: int | None = field(default=None, compare=False)  # In a run: its example's, for `context.additions`.


@dataclass(frozen=True)
class RewardResult:
    """A completion's reward, with the terms behind it. If any term failed, the value is None and `error` says why."""

    value: float | None
    terms: dict[str, Score]
    error: str | None = None
    failed_gates: tuple[str, ...] = ()
