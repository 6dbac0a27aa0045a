from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from rewards.context import StepContext
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.curricula.shuffled import Shuffled
from workers.methods.curricula.slot import Curriculum
from workers.prompting import with_system
from workers.types import Prompt

if TYPE_CHECKING:
    from workers.spec import RunSpec


class Tier(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1)
    share: float = Field(gt=0, le=1)
    system: str = ""


class Tiers(Curriculum):
    """Gives each level of difficulty its own system prompt and its own share of the new tokens.

    Examples are shuffled. One whose column names no tier is left as it is, and so are held-out examples. The stage
    “Pass rate” writes the column that it reads by default.
    """

    title = "Tiers of effort"
    paper = "Ring-Zero, arXiv:2607.12395"

    kind: Literal["tiers"] = "tiers"
    column: str = Field("difficulty", title="Tier's column", min_length=1)
    tiers: tuple[Tier, ...] = Field(
        (
            Tier(name="easy", share=0.0625, system="Answer with little reasoning."),
            Tier(name="medium", share=0.25, system="Reason briefly before you answer."),
            Tier(name="hard", share=1, system="Reason for as long as you need before you answer."),
        ),
        title="Tiers",
        min_length=1,
    )

    def needs(self) -> Needs:
        return Needs(in_some_rows=(self.column,))

    def extra_context(self, spec: "RunSpec") -> int:
        return max(len(tier.system.encode()) for tier in self.tiers) + 32

    def at_its_longest(self, example: Example) -> Example:
        tier = self._tier_of(example)
        return with_system(example, tier.system) if tier else example

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        return [self._in_its_tier(prompt, context) for prompt in Shuffled().draw(examples, count, context)]

    def _tier_of(self, example: Example) -> Tier | None:
        named = (example.column(self.column) or "").strip().casefold()
        return next((each for each in self.tiers if each.name.casefold() == named), None)

    def _in_its_tier(self, prompt: Prompt, context: StepContext) -> Prompt:
        if (tier := self._tier_of(prompt.example)) is None:
            return prompt
        most = max(round(tier.share * context.max_new_tokens), 1)
        return Prompt(prompt.index, with_system(prompt.example, tier.system), max_new_tokens=most)
