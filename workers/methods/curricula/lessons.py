from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import BaseModel, Field

from rewards.additions import with_paragraph
from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.tutoring import WritingJudge, lesson_question
from rewards.judges.types import JudgeFailure
from rewards.types import Example
from workers.methods.curricula.slot import ADDITION_TOKENS
from workers.methods.curricula.staged import Staged
from workers.types import TIE_TOLERANCE, Group, Prompt

if TYPE_CHECKING:
    from workers.spec import RunSpec

_REPLIES_A_SIDE = 4
# More than experts would get through, so further lessons would only cost.
_MOST_WAITING = 50


class Mined(BaseModel):
    step: int = 0
    asked: int = 0


class Lessons(Staged):
    """A coach contrasts the replies that pass a term with those that fail it. Its lessons go into later prompts.

    Only a group with both kinds of reply can teach. The coach sees up to four of each, and writes one piece of advice.
    The newest lessons are listed at the end of every training prompt. Held-out prompts get none, so their scores show
    what the weights have learned. Nothing is asked while 50 lessons wait for approval.

    Examples are drawn as by the `staged` curriculum. With no stages, that is all of them, shuffled.
    """

    title = "Lessons from contrasts"
    paper = "R³ (arXiv 2607.07318)"
    judge_kinds: ClassVar[tuple[str, ...]] = ("endpoint", "chat")

    kind: Literal["lessons"] = "lessons"  # type: ignore[assignment]
    coach: WritingJudge = Field(title="Coach", description="It writes the lessons.")
    term: str = Field(title="Term to pass", description="The name of one of the reward's terms.", min_length=1)
    pass_mark: float = Field(0.5, title="Pass mark", description="A score of this much or more is a pass.")
    per_step: int = Field(1, title="Lessons per step", description="The most that are asked for.", ge=1, le=64)
    shown: int = Field(3, title="Lessons in a prompt", description="The newest.", ge=1, le=50)
    heading: str = Field("Advice from earlier work:", title="Heading", description="It stands above the lessons.")

    def reads(self) -> tuple[str, ...]:
        return (*super().reads(), self.term)

    def extra_context(self, spec: "RunSpec") -> int:
        return len(self.heading) + self.shown * ADDITION_TOKENS

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        prompts = super().draw(examples, count, context)
        if not (lessons := context.additions.in_effect(kind="lesson")[-self.shown :]):
            return prompts
        advice = "\n".join([self.heading, *(f"- {lesson.text}" for lesson in lessons)]).strip()
        advised = (
            one.example.model_copy(update={"prompt": with_paragraph(one.example.prompt, advice)}) for one in prompts
        )
        return [replace(prompt, example=example) for prompt, example in zip(prompts, advised, strict=True)]

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        super().observe(groups, context)
        mined, additions = context.states.of(self, Mined), context.additions
        if mined.step != context.step:  # Refills count towards their step.
            mined.step, mined.asked = context.step, 0
        room = min(self.per_step - mined.asked, _MOST_WAITING - len(additions.waiting(kind="lesson")))
        split = ((group.prompt, *self._sides(group)) for group in groups)
        mixed = [(prompt, passed, failed) for prompt, passed, failed in split if passed and failed][: max(room, 0)]
        mined.asked += len(mixed)
        questions = [lesson_question(prompt.example, passed, failed) for prompt, passed, failed in mixed]
        for (prompt, *_), lesson in zip(mixed, ask(self.coach, questions, context.ledger), strict=True):
            context.record("coach_failures", isinstance(lesson, JudgeFailure))
            known = {earlier.text.casefold() for earlier in additions.proposed(kind="lesson")}
            if isinstance(lesson, str) and lesson.casefold() not in known:
                additions.propose(prompt.index, "lesson", lesson)

    def _sides(self, group: Group) -> tuple[list[str], list[str]]:
        """The replies that pass, and those that fail, best first."""
        passes = {
            rollout.completion.answer: score >= self.pass_mark - TIE_TOLERANCE
            for rollout in sorted(group.rollouts, key=lambda rollout: -(rollout.reward or 0))
            if (score := rollout.term(self.term)) is not None
        }
        passed, failed = ([text for text in passes if passes[text] is side] for side in (True, False))
        return passed[:_REPLIES_A_SIDE], failed[:_REPLIES_A_SIDE]
