"""The vocabulary of judging: a question goes to a back end, which gives a reply, from which a form reads the answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, Self, TypeVar

from pydantic import BaseModel

from rewards.types import Message

Read = TypeVar("Read")


class JudgeFailure(Exception):
    """A question has no answer. The message is written for the user, and holds no key."""


class Unreadable(JudgeFailure):
    """The judge replied, but not with an answer of the form that was asked for."""


class Reply(BaseModel):
    """What a back end gave. This is what the cache keeps."""

    text: str = ""
    cut_off: bool = False
    token_count: int | None = None  # As the server counted them.
    # For each place where the text gives the form's key a value, the probability of each token that might begin it.
    alternatives: list[dict[str, float]] = []
    # From a local model, in place of text: the probability of each of the form's options.
    weights: list[float] = []
    # From a local model that reached `max_tokens`: its unfinished last line, which is left out of the text.
    unfinished: str | None = None


@dataclass(frozen=True)
class Answer:
    value: float  # Weighted by the judge's probabilities, if it gave any.
    choice: str
    explanation: str = ""
    by_probabilities: bool = False


class Form(ABC, Generic[Read]):
    """How a question is to be answered."""

    key: str = ""  # The JSON key whose value's probabilities are wanted, if any.

    @abstractmethod
    def instruction(self) -> str:
        """Asks for the answer as JSON."""

    def options(self) -> Sequence[str]:
        """The short answers that a local model chooses between. With none, it has to write."""
        return ()

    def short_instruction(self) -> str:
        """Asks for one of the options and nothing else."""
        return self.instruction()

    @abstractmethod
    def read(self, reply: Reply, quoted: Sequence[str]) -> Read:
        """Raises Unreadable. Nothing that the judge merely repeats from `quoted` is taken for its answer."""


@dataclass(frozen=True)
class Question(Generic[Read]):
    messages: tuple[Message, ...]
    form: Form[Read]
    quoted: tuple[str, ...] = ()  # What the policy wrote.
    criterion: str = ""  # An entailment model sees only this and the quoted text.
    sampling: Mapping[str, Any] = field(default_factory=dict)
    inference: tuple[str, str] | None = None  # A text and a claim, which an entailment model then takes as they are.

    def with_paragraph(self, text: str) -> Self:
        """It joins the user's last turn, because many chat templates refuse two in a row."""
        *earlier, last = self.messages
        if last.role != "user":
            return replace(self, messages=(*self.messages, Message(role="user", content=text)))
        return replace(self, messages=(*earlier, Message(role="user", content=f"{last.content}\n\n{text}")))

    def ending_with(self, instruction: str) -> list[dict[str, str]]:
        whole = self.with_paragraph(instruction) if instruction else self
        return [message.model_dump() for message in whole.messages]


class Backend(Protocol):
    def identity(self, question: Question[Any]) -> Any:
        """All that the reply depends on, as JSON."""

    def replies(self, questions: Sequence[Question[Any]]) -> Iterator[tuple[int, Reply | JudgeFailure]]:
        """Each question's position and outcome, as they become known."""
