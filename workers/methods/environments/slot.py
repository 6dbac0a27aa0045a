from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, Registry
from rewards.types import Example, Message
from workers.methods.base import TrainingMethod
from workers.types import ToolCall

if TYPE_CHECKING:
    from workers.spec import RunSpec

_RULES_TOKENS = 1024
_POSES_MEASURED = 4


@dataclass(frozen=True)
class Observation:
    """What the environment says to a reply. With no messages, the episode is over."""

    messages: Sequence[Message] = ()
    reward: float | None = None  # For the reply.
    note: str = ""  # Shown beside the reply. The policy does not see it.
    speaker: str = ""
    calls: Sequence[ToolCall] = ()

    @classmethod
    def saying(cls, text: str, **others: Any) -> "Observation":
        """As the user, which every chat template accepts."""
        return cls([Message(role="user", content=text)], **others)


@dataclass(frozen=True)
class Outcome:
    """What is known only once an episode is over."""

    value: float | None = None  # The return. By default, the sum of the replies' rewards.
    # In place of those that each step gave. None takes a reply out of the loss and of every baseline.
    rewards: Sequence[float | None] | None = None
    metrics: Mapping[str, float | None] = field(default_factory=dict)  # Each gets a chart.
    # For a last reply that a limit kept from the episode. Without one it counts as 0, which beats any penalty.
    unanswered: float | None = None


class Episode(Protocol):
    """One conversation. It is used for a single rollout."""

    def step(self, reply: str) -> Observation: ...


@runtime_checkable
class Settling(Protocol):
    def settle(self) -> Outcome:
        """An episode may have this. It is called once, also where a limit has cut the episode off."""


@dataclass(frozen=True)
class Limits:
    turns: int | None = None
    turn_tokens: int | None = None
    seconds: float | None = None


class Environment(TrainingMethod):
    """Whatever answers the policy. Only the policy's own tokens are trained on."""

    multi_turn: ClassVar[bool] = True
    is_the_reward: ClassVar[bool] = False  # Whether a run is expected to learn from the return that it gives.
    steps_at_once: ClassVar[int] = 1  # Above 1, episodes must share no state. It needs a limit on time.

    @property
    def limits(self) -> Limits:
        return Limits()

    def pose(self, example: Example, chance: Random, context: StepContext) -> Example:
        """The example as a whole group plays it: with the rules in its prompt, and any set-up in its fields."""
        return example

    def at_its_longest(self, example: Example) -> Example:
        posed = (self.pose(example, Random(seed), StepContext()) for seed in range(_POSES_MEASURED))
        return max(posed, key=lambda each: sum(len(message.content) for message in each.prompt))

    @abstractmethod
    def start(self, example: Example) -> Episode: ...

    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode:
        """An episode that draws only from `chance` can be restored to any state, by giving it the same replies."""
        return self.start(example)

    def prepare(self, episodes: Sequence[Any], replies: Sequence[str], context: StepContext) -> None:
        """Called before a round's episodes are stepped, for work that is faster in a batch."""


class MultiTurn(Environment):
    """An environment with limits. Its turns and the policy's also share the run's limit on new tokens."""

    max_turns: int = Field(8, title="Most turns", description="The model's own, in an episode.", ge=1, le=1000)
    turn_tokens: int = Field(
        0,
        title="Tokens a turn",
        description="A longer turn is cut there, and answered. 0 is no limit but the run's.",
        ge=0,
    )
    seconds: float = Field(
        60.0,
        title="Seconds an episode",
        description="For the environment's own steps. An episode that takes longer is cut off.",
        gt=0,
        le=86_400,
        json_schema_extra=ADVANCED,
    )

    @property
    def limits(self) -> Limits:
        return Limits(self.max_turns, self.turn_tokens or None, self.seconds)

    def start(self, example: Example) -> Episode:
        return self.begin(example, Random(0), StepContext())

    @abstractmethod
    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode: ...

    def extra_context(self, spec: "RunSpec") -> int:
        return _RULES_TOKENS


ENVIRONMENTS = Registry(Environment, "workers.methods.environments")
