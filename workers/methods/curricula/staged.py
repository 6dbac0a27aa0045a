from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationInfo, field_validator

from rewards.components.by_stage import STAGE_COLUMN
from rewards.context import StepContext
from rewards.refusals import Refusal, suggestion
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.curricula.shuffled import order_of
from workers.methods.curricula.slot import Curriculum
from workers.types import TIE_TOLERANCE, Group, Prompt


class StagePlan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    values: tuple[str, ...] = ()
    equal_shares: bool = False
    steps: int = Field(0, ge=0)
    term: str = ""
    reaches: float = 0.8

    @field_validator("values", mode="before")
    @classmethod
    def _values_are_text(cls, values: Any) -> Any:
        return list(dict.fromkeys(map(_folded, values if isinstance(values, list | tuple) else [values])))

    def __str__(self) -> str:
        drawn = " and ".join(f"“{value}”" for value in self.values) or "all examples"
        ends = [f"{self.steps:,} steps"] * bool(self.steps) + [f"“{self.term}” ≥ {self.reaches:g}"] * bool(self.term)
        return drawn + " in equal shares" * self.equal_shares + (f" until {' or '.join(ends)}" if ends else "")


class StageProgress(BaseModel):
    stage: int = 0
    first_step: int = 1
    drawn: int = 0
    sums: dict[int, tuple[float, int]] = {}  # Of the stage's term, by step: the total and the count.

    _positions: dict[str, list[int]] | None = PrivateAttr(None)


class Staged(Curriculum):
    """Draws from some of the examples first, and moves on after a number of steps or once a term's mean is high enough.

    Each of `stages` is a table with these keys, all optional:

    | Key | Meaning |
    |---|---|
    | `values` | The stage draws the examples whose column holds one of these, in any letter case. Empty is all. |
    | `equal_shares` | Each value is drawn equally often, however many examples have it. |
    | `steps` | It ends after this many steps. |
    | `term`, `reaches` | It ends once that term's mean over the stage's last `window` steps is at least `reaches`. |

    Whichever comes first ends a stage, and the last goes on to the end of the run. Each drawn example gets a
    `curriculum_stage` column, counting from 1, which the `by_stage` term and `only_column` can read.
    """

    title = "Staged"

    kind: Literal["staged"] = "staged"
    column: str = Field("", title="Column", description="Its values say which stages an example belongs to.")
    stages: tuple[StagePlan, ...] = Field(
        (),
        title="Stages",
        description='Such as [{"values": ["easy"], "term": "correct", "reaches": 0.8, "steps": 50}, {"values": []}].',
        max_length=100,
    )
    window: int = Field(3, title="Steps to average", description="For a stage that ends on a term's mean.", ge=1)

    @field_validator("stages")
    @classmethod
    def _each_can_be_reached(cls, stages: tuple[StagePlan, ...], info: ValidationInfo) -> tuple[StagePlan, ...]:
        for number, stage in enumerate(stages, start=1):
            if number < len(stages) and not (stage.steps or stage.term):
                raise ValueError(f"Stage {number} would never end. Give it `steps`, or a `term` and what it `reaches`.")
            if (stage.values or stage.equal_shares) and not info.data.get("column"):
                raise ValueError(f"Stage {number} chooses examples by their values, so name the column.")
        return stages

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column} - {""}))

    def reads(self) -> tuple[str, ...]:
        return tuple(stage.term for stage in self.stages[:-1] if stage.term)

    def check(self, examples: Sequence[Example]) -> None:
        held = self._by_value(examples)
        for value in (value for stage in self.stages for value in stage.values if value not in held):
            raise Refusal(f"No training example's “{self.column}” is “{value}”.{suggestion(value, held)}")

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        progress = context.states.of(self, StageProgress)
        if self._is_over(progress, context.step):
            progress.stage, progress.first_step, progress.drawn, progress.sums = progress.stage + 1, context.step, 0, {}
        shares = self._shares(examples, progress)
        prompts = []
        for _ in range(count):
            turn, share = divmod(progress.drawn, len(shares))
            epoch, position = divmod(turn, len(shares[share]))
            index = shares[share][order_of(len(shares[share]), context.seed + progress.stage, epoch)[position]]
            prompts.append(Prompt(index, self._marked(examples[index], progress.stage + 1)))
            progress.drawn += 1
        if self.stages:
            context.record(STAGE_COLUMN, progress.stage + 1)
        return prompts

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        progress = context.states.of(self, StageProgress)
        if not (self.stages and (term := self.stages[progress.stage].term)):
            return
        # Under step overlap, a step may have been drawn in the stage before.
        own = [group for group in groups if group.prompt.example.fields[STAGE_COLUMN] == progress.stage + 1]
        scores = [score for group in own for rollout in group.rollouts if (score := rollout.term(term)) is not None]
        if scores:
            total, count = progress.sums.get(context.step, (0.0, 0))
            progress.sums[context.step] = total + sum(scores), count + len(scores)
            progress.sums = dict(sorted(progress.sums.items())[-self.window :])

    def _is_over(self, progress: StageProgress, step: int) -> bool:
        if progress.stage + 1 >= len(self.stages):
            return False
        stage = self.stages[progress.stage]
        if stage.steps and step - progress.first_step >= stage.steps:
            return True
        if len(progress.sums) < self.window or step in progress.sums:  # A refill does not change its step's stage.
            return False
        total, count = map(sum, zip(*progress.sums.values(), strict=True))
        return total / count >= stage.reaches - TIE_TOLERANCE

    def _shares(self, examples: Sequence[Example], progress: StageProgress) -> list[Sequence[int]]:
        """Lists of examples that are drawn from in turn."""
        stage = self.stages[progress.stage] if self.stages else StagePlan()
        if not (stage.values or stage.equal_shares):
            return [range(len(examples))]
        if progress._positions is None:
            progress._positions = self._by_value(examples)
        held = progress._positions
        shares: list[Sequence[int]] = [held[value] for value in stage.values or held if value in held]
        if not shares:  # The launch form's trial has only a few examples. A run's are checked beforehand.
            return [range(len(examples))]
        return shares if stage.equal_shares or len(shares) == 1 else [sorted(set().union(*shares))]

    def _by_value(self, examples: Sequence[Example]) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, example in enumerate(examples if self.column else ()):
            cell = example.value(self.column)
            for value in dict.fromkeys(map(_folded, cell if isinstance(cell, list) else [cell] * (cell is not None))):
                positions.setdefault(value, []).append(index)
        return positions

    def _marked(self, example: Example, stage: int) -> Example:
        return example.model_copy(update={"fields": example.fields | {STAGE_COLUMN: stage}}) if self.stages else example


def _folded(value: Any) -> str:
    """A spreadsheet's 1.0 is the 1 that a person would type."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()
