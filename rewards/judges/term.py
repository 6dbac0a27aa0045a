"""What the terms that ask a judge have in common."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import Field, field_validator

from rewards.component import JUDGED, Component
from rewards.judges.spec import Judge
from rewards.judges.types import Question
from rewards.registry import ADVANCED, overrides_without
from rewards.types import Completion, CompletionGroup, Example, Score

NEEDS_A_CHAT_MODEL = (
    "An entailment model can only say whether a reply meets a criterion. For this, choose an endpoint, with a `url` "
    'or `name`, or a local chat model, with kind = "chat".'
)

CriteriaPerCall = Annotated[
    int,
    Field(
        title="Criteria per call",
        description="For an endpoint. More costs less, but one verdict can sway the next.",
        ge=1,
        le=50,
        json_schema_extra=ADVANCED,
    ),
]


class JudgedComponent(Component):
    family = JUDGED
    judge_kinds: ClassVar[tuple[str, ...]] = ("endpoint", "chat")

    judge: Judge = Field(title="Judge")

    @field_validator("judge")
    @classmethod
    def _judge_can_do_the_job(cls, judge: Judge) -> Judge:
        if judge.kind not in cls.judge_kinds:
            raise ValueError(NEEDS_A_CHAT_MODEL)
        return judge

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A term that scores in its own way may never ask what its parent would, and those calls would be wasted.
        if overrides_without(cls, "score_groups", "questions"):
            cls.questions = JudgedComponent.questions  # type: ignore[method-assign]

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        """What `score_groups` is sure to ask about these completions, so that an endpoint can begin on it early.

        They come one at a time, as they end, or as a whole group if the term `compares_completions`.
        """
        return []

    def most_calls(self, group: CompletionGroup) -> int:
        """What scoring the group costs if nothing is cached or tried again. Equal replies are asked about once."""
        return len({completion.text for completion in group.completions})


def all_at_once(
    groups: Sequence[CompletionGroup], score: Callable[[list[tuple[Example, Completion]]], list[Score]]
) -> list[list[Score]]:
    """Scores the completions of every group together, so that their calls can overlap."""
    scores = iter(score([(group.example, completion) for group in groups for completion in group.completions]))
    return [[next(scores) for _ in group.completions] for group in groups]
