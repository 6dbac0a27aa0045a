from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from rewards.types import Example
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, Product, ReadsData, ReadsModel, ReadsReward, Shape
from workers.metrics import mean
from workers.rows import COMPLETION, CUT_OFF, OF_ONE_REPLY, REWARD, changed, one_per_prompt


class SampleStage(MakesData, ReadsReward, ReadsModel, ReadsData):
    """Has the model answer each prompt several times, and scores the replies. Each reply becomes a row."""

    title = "Sample and score"

    kind: Literal["sample"] = "sample"
    samples: int = Field(8, title="Samples per prompt", ge=1, le=4096)
    temperature: float = Field(1.0, title="Temperature", description="0 is greedy.", ge=0, le=5)
    top_temperature: float = Field(
        0.0, title="Rising to", description="If higher, a prompt's samples step evenly up to it.", ge=0, le=5
    )
    score: bool = Field(True, title="Score the replies", description="With the wired reward.")

    @property
    def reads(self) -> tuple[Product, ...]:
        return ("data", "model", "reward") if self.score else ("data", "model")

    def gives(self, shape: Shape) -> Shape:
        added = (COMPLETION, CUT_OFF, REWARD) if self.score else (COMPLETION, CUT_OFF)
        return shape.changed(*added, without=OF_ONE_REPLY, replies=self.samples)

    def perform(self, bench: Bench) -> Iterator[Example]:
        prompts = one_per_prompt(bench.rows())
        sampling = Sample(samples=self.samples, temperature=self.temperature, top_temperature=self.top_temperature)
        groups = bench.sample(prompts, sampling, scored=self.score)
        replies = [reply for group in groups for reply in group]
        bench.note("Prompts", sum(map(bool, groups)))
        bench.note("Replies cut off", sum(reply.cut_off for reply in replies))
        if self.score:
            bench.note("Replies unscored", sum(reply.reward is None for reply in replies))
        if (reward := mean([reply.reward for reply in replies])) is not None:
            bench.note("Mean reward", reward)
        for prompt, group in zip(prompts, groups, strict=True):
            for reply in group:
                scored = {REWARD: reply.reward} if self.score else {}
                yield changed(
                    prompt, without=OF_ONE_REPLY, **{COMPLETION: reply.text, CUT_OFF: reply.cut_off}, **scored
                )
