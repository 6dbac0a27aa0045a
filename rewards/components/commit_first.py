from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.component import COMPONENTS, Component, PointwiseComponent
from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.committing import blind_question
from rewards.judges.term import JudgedComponent
from rewards.judges.types import JudgeFailure, Question
from rewards.refusals import Refusal, validated
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.types import REFERENCE, Completion, CompletionGroup, Example, Score

_SHOWN = 200
_SET_HERE = {*Component.model_fields, "column", "text", "reference_is"}


class CommitFirst(JudgedComponent):
    """A judge answers the prompt by itself, and the reply is checked against that answer. The judge never sees a reply,
    so none can talk it round.

    It is asked once for each prompt, and the judge's cache keeps the answer for later steps and runs. Its answer takes
    the place of the reference in the chosen check, and the dataset's own reference is not read. Where it gives no
    answer that the check can read, the whole group is unscored, so the prompt teaches nothing.

    An endpoint is asked for its working and then its answer. A local model is given the prompt just as the policy is,
    and its answer is what it boxes or marks as one, or else all that it writes.

    It needs short, checkable answers, and a judge that gets them right: where the judge is wrong, only the same
    mistake is rewarded. The chart `NAME_committed` is the share of prompts with a usable answer.
    """

    title = "Judge that answers first"
    paper = "Commit-first judging, arXiv:2607.05904"

    kind: Literal["commit_first"] = "commit_first"
    check: Literal["exact_match", "numeric", "math_answer", "multiple_choice", "token_f1", "contains"] = Field(
        "exact_match", title="Compare by", description="The term that compares the reply with the judge's answer."
    )
    check_settings: dict[str, Any] = Field(
        {},
        title="Settings of the check",
        description='Optional, such as {"relative_tolerance": 0.01}.',
        json_schema_extra=ADVANCED,
    )
    instructions: str = Field(
        "",
        title="Instructions",
        description="Optional. Added to the prompt for the judge alone, such as “Give the option's letter.”",
        json_schema_extra=LONG_TEXT,
    )

    @field_validator("check_settings")
    @classmethod
    def _settings_fit_the_check(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if fixed := sorted(settings.keys() & _SET_HERE):
            raise ValueError(f"“{fixed[0]}” has no meaning where the judge gives the answer. Leave it out.")
        if settings and (check := info.data.get("check")):
            try:
                validated(COMPONENTS.classes[check], settings, check)
            except Refusal as refusal:
                raise ValueError(refusal.message) from None
        return settings

    def needs(self) -> Needs:
        return Needs(columns=self._check().needs().columns - {REFERENCE})

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        check = self._check()
        answers = ask(self.judge, [self.questions(group)[0] for group in groups], context.ledger)
        scored = [
            [_against(answer, check, group.example, completion) for completion in group.completions]
            for group, answer in zip(groups, answers, strict=True)
        ]
        for scores in scored:
            context.record(f"{self.name}_committed", float(any(score.value is not None for score in scores)))
        return scored

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        return [blind_question(group.example.prompt, self.instructions)]

    def most_calls(self, group: CompletionGroup) -> int:
        return 1

    def _check(self) -> PointwiseComponent:
        check = COMPONENTS.classes[self.check].model_validate(self.check_settings)
        assert isinstance(check, PointwiseComponent)
        return check


def _against(answer: str | JudgeFailure, check: PointwiseComponent, example: Example, reply: Completion) -> Score:
    if isinstance(answer, JudgeFailure):
        return Score.unscored(str(answer))
    if not answer:
        return Score.unscored("The judge reached its `max_tokens` before it had answered.")
    score = check.attempt(example.model_copy(update={REFERENCE: answer}), reply)
    said = f"Unaided, the judge answered “{answer[:_SHOWN]}”"
    if score.value is None:
        return Score.unscored(f"{said}, which cannot serve as the reference. {score.explanation}")
    return replace(score, explanation=f"{said}. {score.explanation}")
