"""One-step-off-policy training: each step's rollouts are sampled during the step before it.

Only the judges' calls run meanwhile. The model and every method are used from one thread, in a fixed order: draw and
sample step n + 1, score and filter step n, update. So a run is repeatable, given the draw that each checkpoint holds.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rewards.context import MethodStates, StepContext
from rewards.types import Example
from workers.engine.spending import Spending
from workers.head_start import HeadStart
from workers.pipeline import Batch, Draw, Pipeline
from workers.types import Group, Policy

_FILE = "next-step.json"


class _SavedDraw(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    groups: list[Group]
    random_state: tuple[int, tuple[int, ...], float | None]
    recorded: dict[str, list[float]]

    @classmethod
    def of(cls, draw: Draw) -> "_SavedDraw":
        state: Any = draw.context.random.getstate()
        return cls.model_construct(groups=draw.groups, random_state=state, recorded=dict(draw.context.recorded))

    def restore(self, pipeline: Pipeline, context: StepContext) -> Draw:
        context.random.setstate(self.random_state)
        context.recorded.update(self.recorded)
        head_start = HeadStart(pipeline.reward, context)
        head_start.groups_ended(self.groups)
        return Draw(context, self.groups, head_start)


class StepAhead:
    def __init__(self, examples: Sequence[Example], policy: Policy, spending: Spending, checkpoint: Path) -> None:
        """`checkpoint` is the one that the attempt goes on from. It need not exist."""
        self._examples = examples
        self._policy = policy
        self._spending = spending
        self._next: Draw | None = None
        self._next_pipeline: Pipeline | None = None
        # The draw that followed the last whole step, as it was before scoring and filters changed it.
        self._settled = (checkpoint / _FILE).read_text("utf-8") if (checkpoint / _FILE).is_file() else None

    @property
    def newest_groups(self) -> list[Group]:
        """Those that the present weights wrote for the next step, if there is one."""
        return self._next.groups if self._next else []

    def collect(self, step: int, states: MethodStates, pipeline: Pipeline, next_pipeline: Pipeline | None) -> Batch:
        """The step's batch. `next_pipeline` has the reward that the next step is expected to have; None at the last."""
        first = self._take(step, states, pipeline)
        with first.head_start.closed_on_error():
            if next_pipeline:
                self._next = self._draw(next_pipeline, self._context(next_pipeline, step + 1, states), step - 1)
                self._next_pipeline = next_pipeline
            return pipeline.collect(self._examples, self._policy, first.context, first)

    def settle(self) -> None:
        """The step is whole, so a checkpoint must now hold the draw that was made during it."""
        self._settled = _SavedDraw.of(self._next).model_dump_json() if self._next else None

    def save(self, checkpoint: Path) -> None:
        if self._settled is not None:
            (checkpoint / _FILE).write_text(self._settled, "utf-8")

    def close(self) -> None:
        draw, self._next = self._next, None
        if draw:
            draw.head_start.close()

    def _take(self, step: int, states: MethodStates, pipeline: Pipeline) -> Draw:
        draw = self._next
        if draw and draw.context.step == step and self._next_pipeline == pipeline:
            self._next = None
            return draw
        # The attempt is new, or the reward has changed. What the old one's judges met with must not count against it.
        self.close()
        self._spending.forget_refusals()
        context = self._context(pipeline, step, states)
        if self._settled is None:
            return self._draw(pipeline, context, step - 1)
        return _SavedDraw.model_validate_json(self._settled).restore(pipeline, context)

    def _draw(self, pipeline: Pipeline, context: StepContext, weight_version: int) -> Draw:
        return pipeline.draw(self._examples, pipeline.spec.prompts_per_step, self._policy, context, weight_version)

    def _context(self, pipeline: Pipeline, step: int, states: MethodStates) -> StepContext:
        return StepContext(step, pipeline.spec.seed, states, self._spending.ledger_of(step))
