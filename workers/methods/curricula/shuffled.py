import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel

from rewards.context import StepContext
from rewards.types import Example
from workers.methods.curricula.slot import Curriculum
from workers.types import Prompt


class Progress(BaseModel):
    drawn: int = 0


class Shuffled(Curriculum):
    """Every example once, in random order; then again, in a new order."""

    title = "Shuffled"

    kind: Literal["shuffled"] = "shuffled"

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        progress = context.states.of(self, Progress)
        prompts = []
        for _ in range(count):
            epoch, position = divmod(progress.drawn, len(examples))
            index = order_of(len(examples), context.seed, epoch)[position]
            prompts.append(Prompt(index, examples[index]))
            progress.drawn += 1
        return prompts


@lru_cache(maxsize=8)
def order_of(size: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/epoch {epoch}").sample(range(size), size)
