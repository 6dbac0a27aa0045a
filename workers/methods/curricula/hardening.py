from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from rewards.additions import extended
from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.tutoring import WritingJudge, mastery_question, requirement_question
from rewards.judges.types import JudgeFailure
from rewards.registry import ADVANCED, Needs
from rewards.types import Example
from workers.methods.curricula.shuffled import Progress, order_of
from workers.methods.curricula.slot import ADDITION_TOKENS, Curriculum
from workers.types import Prompt

if TYPE_CHECKING:
    from workers.spec import RunSpec

_EXAMPLES_AT_ONCE = 64


class Hardening(Curriculum):
    """After each pass through the examples, a tutor adds a requirement to every prompt that the model has mastered.

    The model answers each prompt twice, at the run's temperature and length. The tutor finds it mastered only if both
    replies are strong and alike, and neither is better. It then appends one checkable requirement to the prompt, and
    adds at most two criteria, each with an importance from 0 to 100 as its points. So the reward should have a rubric
    term that uses each example's own criteria, with points on the same scale.

    Additions accumulate, and leave the earlier text as it was. A prompt gets no other while one waits for approval.
    Where the tutor's answer cannot be read, the prompt stays as it is, and `tutor_failures` charts the share. Held-out
    examples never change. Leave room in the model's context: a prompt that outgrows it fails the run, until the
    addition is withdrawn.
    """

    title = "Hardening"
    paper = "LLM-as-a-Tutor (arXiv 2607.04412)"
    judge_kinds: ClassVar[tuple[str, ...]] = ("endpoint", "chat")

    kind: Literal["hardening"] = "hardening"
    tutor: WritingJudge = Field(title="Tutor", description="It finds mastered prompts, and writes the requirements.")
    most_requirements: int = Field(5, title="Requirements per prompt", description="It adds no more.", ge=1, le=100)
    certainty: float = Field(
        0.5,
        title="Certainty needed",
        description="The tutor's probability that a prompt is mastered must be above this.",
        ge=0,
        lt=1,
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(policy=True)

    def extra_context(self, spec: "RunSpec") -> int:
        return self.most_requirements * ADDITION_TOKENS

    def draw(self, examples: Sequence[Example], count: int, context: StepContext) -> list[Prompt]:
        progress = context.states.of(self, Progress)
        prompts = []
        for _ in range(count):
            epoch, position = divmod(progress.drawn, len(examples))
            if epoch and not position:
                self._review(examples, context)
            prompts.append(self._hardened(examples, order_of(len(examples), context.seed, epoch)[position], context))
            progress.drawn += 1
        return prompts

    def _hardened(self, examples: Sequence[Example], index: int, context: StepContext) -> Prompt:
        return Prompt(index, extended(examples[index], context.additions.in_effect(index, "requirement")))

    def _review(self, examples: Sequence[Example], context: StepContext) -> None:
        additions = context.additions
        due = [
            index
            for index in range(len(examples))
            if len(additions.in_effect(index, "requirement")) < self.most_requirements
            and not additions.waiting(index, "requirement")
        ]
        for start in range(0, len(due), _EXAMPLES_AT_ONCE):
            if context.ledger.spent_budget or context.ledger.outage:  # The engine is about to undo this step.
                return
            chunk = due[start : start + _EXAMPLES_AT_ONCE]
            self._harden([self._hardened(examples, index, context) for index in chunk], context)

    def _harden(self, prompts: Sequence[Prompt], context: StepContext) -> None:
        assert context.policy
        twice = [prompt.example.prompt for prompt in prompts for _ in range(2)]
        replies = [reply.answer for reply in context.policy.write(twice, context.max_new_tokens, context.temperature)]
        attempts = [(prompt.example, replies[2 * at], replies[2 * at + 1]) for at, prompt in enumerate(prompts)]
        verdicts = ask(self.tutor, [mastery_question(*attempt) for attempt in attempts], context.ledger)
        mastered = []
        for place, verdict in enumerate(verdicts):
            context.record("tutor_failures", isinstance(verdict, JudgeFailure))
            if not isinstance(verdict, JudgeFailure):
                context.record("mastered", verdict.value > self.certainty)
                mastered += [place] * (verdict.value > self.certainty)
        written = ask(self.tutor, [requirement_question(*attempts[place]) for place in mastered], context.ledger)
        for place, requirement in zip(mastered, written, strict=True):
            context.record("tutor_failures", isinstance(requirement, JudgeFailure))
            if not isinstance(requirement, JudgeFailure):
                context.additions.propose(prompts[place].index, "requirement", requirement.text, requirement.criteria)
