from abc import abstractmethod
from collections.abc import Sequence

from rewards.context import StepContext
from rewards.registry import Registry
from rewards.types import Example
from workers.methods.base import TrainingMethod
from workers.types import Group, Prompt

# The room that is kept in a prompt for one requirement or lesson that a model writes.
ADDITION_TOKENS = 512


class Curriculum(TrainingMethod):
    """Chooses each step's prompts, and may rewrite them."""

    @abstractmethod
    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]: ...

    def check(self, examples: Sequence[Example]) -> None:
        """Raises a Refusal if it cannot draw from these. The engine asks before it loads the model."""

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        """Called with the scored groups of each draw."""


CURRICULA = Registry(Curriculum, "workers.methods.curricula")
