from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.answers.adaptive_vote import USUAL_LEAD
from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from workers.methods.objectives.frozen import OnePass

if TYPE_CHECKING:
    from workers.spec import RunSpec

_ROUNDING = 1e-9


class Assess(OnePass):
    """Has a model answer one part of a dataset, and keeps every answer with its score."""

    title = "Evaluation"
    engine = "workers.engine.assessment:ModelAssessment"
    has_rollouts = True
    needs_reward = True
    ignores = (OnePass.ignores - {"environment"}) | {"evaluate", "eval_limit", "groups_kept"}

    kind: Literal["assess"] = "assess"
    split: Literal["held_out", "train"] = Field("held_out", title="Examples")
    limit: int = Field(0, title="Examples to use", description="A fixed random sample. 0 is all of them.", ge=0)
    samples: int = Field(1, title="Answers per example", description="More give pass@k and a vote.", ge=1, le=1024)
    temperature: float = Field(0.0, title="Temperature", description="0 is greedy.", ge=0, le=5)
    pass_mark: float = Field(0.5, title="Pass mark", description="A reward of this much or more is a pass.")
    adaptive: bool = Field(
        False,
        title="Stop early where the model is confident",
        description="Answers per example becomes a limit. The prompt must ask for a confidence.",
    )
    lead: float = Field(
        USUAL_LEAD,
        title="Lead to stop at",
        description="Of one answer's summed confidence over the next's. Higher draws more.",
        gt=0,
        le=1024,
    )
    endpoint: Judge | None = Field(None, title="Endpoint", description="It answers in place of the run's model.")
    revision: str = Field("", title="Revision", description="A commit of a model on the hub. Empty is the latest.")

    @property
    def split_read(self) -> str:
        return self.split

    @property
    def attempt_class(self) -> str:
        return "workers.engine.served_assessment:ServedAssessment" if self.endpoint else self.engine

    @property
    def passes_from(self) -> float:
        """A weighted mean that should equal the pass mark can come out a hair below it."""
        return self.pass_mark - _ROUNDING

    def check(self) -> None:
        if self.endpoint and self.endpoint.is_local:
            raise Refusal("The endpoint needs a `url`, or the `name` of a registered one.", field="model")
        if self.adaptive and self.samples == 1:
            raise Refusal("With one answer there is nothing to stop early. Allow more, such as 16.", field="samples")
        if self.samples > 1 and not self.temperature:
            message = f"At temperature 0 all {self.samples:,} answers would be the same."
            raise Refusal(f"{message} Raise it, such as to 1, or ask for one answer.", field="temperature")

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        if self.endpoint and spec.environment.multi_turn:
            yield "environment", "An endpoint is asked for single replies. Evaluate the model's own weights instead."

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        return max(math.ceil(self.count_of(example_count) / spec.prompts_per_step), 1)

    def count_of(self, example_count: int) -> int:
        return min(self.limit or example_count, example_count)

    def positions(self, example_count: int) -> list[int]:
        """Every evaluation draws the same ones, and a larger limit adds to them, so any two can be paired."""
        order = list(range(example_count))
        random.Random("evaluation").shuffle(order)
        return sorted(order[: self.count_of(example_count)])
