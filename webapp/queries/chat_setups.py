"""What a chat is held with: its models, settings and reward, and the example that it may begin from."""

from collections.abc import Sequence
from dataclasses import dataclass

from rewards.refusals import Refusal
from rewards.types import Example, Message
from webapp.candidates import candidate_for_page
from webapp.models import Chat, ChatSettings, DatasetVersion, RewardVersion
from workers.examples import ExampleFile


@dataclass(frozen=True)
class Side:
    key: str
    label: str


@dataclass(frozen=True)
class Setup:
    sides: Sequence[Side]
    settings: ChatSettings
    reward: RewardVersion | None = None


@dataclass(frozen=True)
class Source:
    """A dataset's example that a chat begins from."""

    version: DatasetVersion
    split: str
    place: int
    example: Example

    @classmethod
    def at(cls, version: DatasetVersion, split: str, place: int) -> "Source":
        return cls(version, split, place, ExampleFile(version.path(split))[place - 1])

    @classmethod
    def of(cls, chat: Chat) -> "Source | None":
        return cls.at(chat.source, chat.source_split, chat.source_place) if chat.source and chat.source_place else None

    @property
    def key(self) -> str:
        return f"{self.version.pk}:{self.split}:{self.place}"

    @property
    def system_prompt(self) -> str:
        first, *rest = self.example.prompt
        return first.content if rest and first.role == "system" else ""

    @property
    def opening(self) -> tuple[Message, ...]:
        return self.example.prompt[bool(self.system_prompt) : -1]


def side_for(key: str) -> Side:
    candidate = candidate_for_page(key)
    if candidate.endpoint:
        raise Refusal("The playground loads its models itself, so it cannot chat with an endpoint.")
    # A run's latest weights may change during the chat, so it is held to the step that they are at now.
    is_latest = candidate.run is not None and key == f"run:{candidate.run.pk}"
    return Side(candidate.key if is_latest else key, candidate.label)
