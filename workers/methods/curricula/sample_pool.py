from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from rewards.additions import extended
from rewards.answers.parts import named_part
from rewards.context import StepContext
from rewards.registry import LONG_TEXT
from rewards.types import Example, Message
from workers.methods.curricula.shuffled import order_of
from workers.methods.curricula.slot import ADDITION_TOKENS, Curriculum
from workers.types import TIE_TOLERANCE, Group, Prompt, Rollout

if TYPE_CHECKING:
    from workers.spec import RunSpec

POOLED_COLUMN = "pooled_sample"


class Best(BaseModel):
    example: int  # By which a purge finds it.
    reward: float
    text: str


class Round(BaseModel):
    number: int = 0
    drawn: int = 0
    pool: list[tuple[int, int]] = []  # The example and version of each sample that takes part.
    best: list[Best] = []


class SamplePool(Curriculum):
    """After each round, every prompt's best sample joins the training data, if it scores well enough on a term.

    A round goes once through the examples and the pool, shuffled together. A pooled sample is a new example: the
    conversation, then the sample as the assistant's turn, then the follow-up. It keeps its example's reference and
    columns, and gets a `pooled_sample` column. The best sample is the one with the highest reward among those that
    reach the mark and were not cut off. Replies to pooled examples are trained on, and are not pooled in their turn.
    """

    title = "Pool of best samples"

    kind: Literal["sample_pool"] = "sample_pool"
    term: str = Field(title="Term to pass", description="The name of one of the reward's terms.", min_length=1)
    pass_mark: float = Field(0.5, title="Pass mark", description="A sample with less is never pooled.")
    part: str = Field(
        "",
        title="Part to keep",
        description="A heading, tag or JSON key. Use it to leave out the answer. Empty is the whole reply.",
        max_length=100,
    )
    follow_up: str = Field(
        "Go on, in the same form.",
        title="Follow-up",
        description="The user's turn after the sample. The example's reference must still answer it.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    most_samples: int = Field(3, title="Samples per prompt", description="It pools no more.", ge=1, le=100)

    def reads(self) -> tuple[str, ...]:
        return (self.term,)

    def extra_context(self, spec: "RunSpec") -> int:
        return spec.max_new_tokens + len(self.follow_up) + ADDITION_TOKENS

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        state, additions = context.states.of(self, Round), context.additions
        prompts: list[Prompt] = []
        while len(prompts) < count:
            if state.drawn == len(examples) + len(state.pool):
                self._end_round(state, context)
            place = order_of(len(examples) + len(state.pool), context.seed, state.number)[state.drawn]
            state.drawn += 1
            if place < len(examples):
                prompts.append(Prompt(place, examples[place]))
                continue
            index, version = state.pool[place - len(examples)]
            if kept := [one for one in additions.in_effect(index) if one.version == version]:  # It may be withdrawn.
                example = extended(examples[index], kept)
                marked = example.model_copy(update={"fields": example.fields | {POOLED_COLUMN: version}})
                prompts.append(Prompt(index, marked))
        context.record("pooled_samples", len(state.pool))
        return prompts

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        state = context.states.of(self, Round)
        best = {one.example: one for one in state.best}
        for group in groups:
            for rollout in () if POOLED_COLUMN in group.prompt.example.fields else group.rollouts:
                index, text = group.prompt.index, self._kept(rollout)
                if text and rollout.reward is not None and (index not in best or rollout.reward > best[index].reward):
                    best[index] = Best(example=index, reward=rollout.reward, text=text)
        state.best = list(best.values())

    def _kept(self, rollout: Rollout) -> str | None:
        score, answer = rollout.term(self.term), rollout.completion.answer
        if score is None or score < self.pass_mark - TIE_TOLERANCE or rollout.truncated:
            return None
        return named_part(answer, self.part, to_the_end=True) if self.part.strip() else answer.strip()

    def _end_round(self, state: Round, context: StepContext) -> None:
        additions = context.additions
        for index, text in sorted((one.example, one.text) for one in state.best):
            if len(additions.in_effect(index, "sample") + additions.waiting(index, "sample")) < self.most_samples:
                turns = Message(role="assistant", content=text), Message(role="user", content=self.follow_up)
                additions.propose(index, "sample", turns=turns)
        state.pool = [(sample.example, sample.version) for sample in additions.in_effect(kind="sample")]
        state.number, state.drawn, state.best = state.number + 1, 0, []
