"""The terms that tell the judge what to do in the user's own words: plain instructions, or a grader's messages."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.corrections import CorrectedCase, Corrections
from rewards.judges.prompting import Case, corrections_section, fenced, quoted_in, warning_about
from rewards.judges.term import JudgedComponent, all_at_once
from rewards.judges.types import Answer, Form, JudgeFailure, Question
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.templates import MissingFromExample, MissingFromReply, Template, check_example, columns_in, pieces
from rewards.types import Completion, CompletionGroup, Example, Message, Score

_NOT_FOR_SAMPLING = ("model", "messages", "stream", "n")


class JudgeMessage(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Template


class InstructedComponent(JudgedComponent):
    messages: tuple[JudgeMessage, ...] = Field(
        (),
        title="Messages",
        description="The judge's whole prompt, in place of instructions. It has the reply as {{sample.output_text}}.",
        json_schema_extra=ADVANCED,
    )
    instructions: Template = Field(
        "",
        title="Instructions",
        description="What to look for. The judge also sees the prompt and the reply. {{item.topic}} adds a column.",
        json_schema_extra=LONG_TEXT,
        validate_default=True,
    )
    show_reference: bool = Field(
        True,
        title="Show the reference",
        description="With instructions, where there is one.",
        json_schema_extra=ADVANCED,
    )
    sampling: dict[str, Any] = Field(
        {},
        title="Request parameters",
        description="Extra ones for an endpoint, such as seed.",
        json_schema_extra=ADVANCED,
    )
    corrections: Corrections = ()

    @field_validator("messages")
    @classmethod
    def _the_judge_sees_the_reply(cls, messages: tuple[JudgeMessage, ...]) -> tuple[JudgeMessage, ...]:
        if messages and not any("{{sample" in "".join(message.content.split()) for message in messages):
            raise ValueError("The judge would never see the reply. Put {{sample.output_text}} in one of the messages.")
        return messages

    @field_validator("instructions")
    @classmethod
    def _instructions_or_messages(cls, instructions: str, info: ValidationInfo) -> str:
        if info.data.get("messages") == () and not instructions.strip():
            raise ValueError("Say what the judge should look for, such as “How clear and correct is the reply?”.")
        if info.data.get("messages") and instructions.strip():
            raise ValueError("The messages are the judge's whole prompt. Put this in one of them, or remove them.")
        return instructions

    @field_validator("sampling")
    @classmethod
    def _only_changes_sampling(cls, sampling: dict[str, Any]) -> dict[str, Any]:
        if reserved := [name for name in _NOT_FOR_SAMPLING if name in sampling]:
            raise ValueError(f"“{reserved[0]}” cannot be set here. Try seed, top_p or reasoning_effort.")
        return sampling

    def needs(self) -> Needs:
        return Needs(columns=columns_in(*self._templates()))

    @abstractmethod
    def form(self) -> Form[Answer]: ...

    @abstractmethod
    def score_of(self, answer: Answer) -> Score: ...

    def worded(self, case: CorrectedCase) -> str:
        """The experts' score, as the judge is asked to give its own."""
        return f"{case.score:.2g}, where 0 is the worst and 1 the best."

    def lowest(self) -> float:
        return 0.0

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            prepared = [self._question(*rollout) for rollout in rollouts]
            questions = [each for each in prepared if isinstance(each, Question)]
            answers = iter(ask(self.judge, questions, context.ledger))
            return [each if isinstance(each, Score) else self._scored(next(answers)) for each in prepared]

        return all_at_once(groups, score)

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        prepared = (self._question(group.example, completion) for completion in group.completions)
        return [each for each in prepared if isinstance(each, Question)]

    def _templates(self) -> list[str]:
        return [message.content for message in self.messages] or [self.instructions]

    def _scored(self, answer: Answer | JudgeFailure) -> Score:
        return Score.unscored(str(answer)) if isinstance(answer, JudgeFailure) else self.score_of(answer)

    def _question(self, example: Example, completion: Completion) -> Question[Answer] | Score:
        """A score in place of the question where there is nothing to ask."""
        try:
            check_example(example, *self._templates())
            filled = [pieces(template, example, completion) for template in self._templates()]
        except MissingFromReply as missing:
            return Score(self.lowest(), str(missing))
        except MissingFromExample as missing:
            return Score.unscored(str(missing))
        # The user's own delimiters are ones that the policy could learn to close, so ours go inside them.
        texts = ["".join(fenced(text) if by_policy else text for text, by_policy in each) for each in filled]
        quoted = [text for each in filled for text, by_policy in each if by_policy]
        case = Case.of(example, completion, reference=example.reference if self.show_reference else None)
        if self.messages:
            # Only OpenAI knows the developer role, and it takes the system role for the same.
            roles = ["system" if message.role == "developer" else message.role for message in self.messages]
            messages = tuple(Message(role=role, content=text) for role, text in zip(roles, texts, strict=True))
        else:
            messages = case.messages("instructions", instructions=texts[0])
        all_quoted = (*case.by_policy, *quoted, *quoted_in(self.corrections))
        question = Question(messages, self.form(), all_quoted, sampling=self.sampling)
        if self.corrections:
            question = question.with_paragraph(corrections_section(self.corrections, self.worded))
        return question.with_paragraph(warning_about(*quoted)) if quoted else question
