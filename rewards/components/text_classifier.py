from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.answers.plain import plain_answer
from rewards.component import JUDGED, Component
from rewards.context import StepContext
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, LOCAL_MODEL, TERM
from rewards.types import CompletionGroup, Score


class TextClassifier(Component):
    """A classifier's probability that the answer has a label, such as polite, or that it lacks one, such as toxic.

    Unlike `reward_model`, it does not show the prompt. A model with independent labels is read by a sigmoid, and any
    other by a softmax. A text that is too long for the model is read in parts, and the worst counts, so padding hides
    nothing. An empty text scores 0, or silence would be the safest reply.
    """

    title = "Text classifier"
    family = JUDGED

    kind: Literal["text_classifier"] = "text_classifier"
    model: str = Field(
        title="Model",
        description="A Hugging Face name or a folder.",
        min_length=1,
        examples=["distilbert/distilbert-base-uncased-finetuned-sst-2-english"],
        json_schema_extra=LOCAL_MODEL,
    )
    label: str = Field(title="Label", description="One of the model's.", min_length=1, examples=["positive"])
    avoid: bool = Field(False, title="The label is unwanted", description="The score is then 1 − its probability.")
    text_of: str = Field(
        "",
        title="Read the text of",
        description="Optional. A term above, such as accepted_edits, whose extracted text is read instead.",
        json_schema_extra=TERM | ADVANCED,
    )

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        rows = [[self._text(group, place) for place in range(len(group.completions))] for group in groups]
        texts = list(dict.fromkeys(text for row in rows for text in row if isinstance(text, str)))
        try:
            found = local_models.label_probabilities(self.model, texts, self.label) if texts else []
            scores = dict(zip(texts, map(self._score, found), strict=True))
        except Refusal as refusal:
            scores = dict.fromkeys(texts, Score.unscored(refusal.message))
        return [[scores[text] if isinstance(text, str) else text for text in row] for row in rows]

    def _text(self, group: CompletionGroup, place: int) -> str | Score:
        if not self.text_of:
            return plain_answer(group.completions[place]) or Score(0.0, "The reply is empty.")
        read = group.scores[self.text_of][place]
        if read.value is None:
            return Score(None, f"It reads “{self.text_of}”, which has no score.", applicable=read.applicable)
        return (read.extracted or "").strip() or Score(0.0, f"“{self.text_of}” gives no text.")

    def _score(self, parts: list[float]) -> Score:
        worst = max(parts) if self.avoid else min(parts)
        return Score(1 - worst if self.avoid else worst, f"It is “{self.label}” with probability {worst:.1%}.")
