import math
import re
from collections.abc import Sequence
from operator import mul
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.component import JUDGED, Component
from rewards.context import StepContext
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.judges.term import all_at_once
from rewards.refusals import Refusal
from rewards.registry import FITTED, LOCAL_MODEL
from rewards.types import Completion, CompletionGroup, Example, Message, Score

STYLE_FEATURES = ("likeness to the prompt", "length", "lines", "words of the prompt", "repeated words")
_WORD = re.compile(r"\w+")


class LearnedReward(Component):
    """A light reward model fitted to labels: logistic regression on the reply's embedding and a few measures of its
    style. A run's Improve tab makes one.
    """

    title = "Learned from labels"
    family = JUDGED

    kind: Literal["learned_reward"] = "learned_reward"
    blend: Literal["term", "multiply", "average"] = Field(
        "term",
        title="Blend",
        description="Multiply and average act on what the terms come to, and need no weight. Term is like any other.",
    )
    model: str = Field(EMBEDDING_MODEL, title="Embedding model", min_length=1, json_schema_extra=LOCAL_MODEL | FITTED)
    coefficients: tuple[float, ...] = Field(title="Coefficients", min_length=1, json_schema_extra=FITTED)
    intercept: float = Field(0, title="Intercept", json_schema_extra=FITTED)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        return all_at_once(groups, self._scores)

    def adjust(self, reward: float, score: float) -> float:
        if self.blend == "multiply":
            return min(reward, reward * score)  # Doubt must not make a negative reward less bad.
        return (reward + score) / 2 if self.blend == "average" else reward

    def _scores(self, rollouts: list[tuple[Example, Completion]]) -> list[Score]:
        replies = [((*example.prompt, *completion.earlier), completion.answer) for example, completion in rollouts]
        try:
            rows = features(self.model, replies)
        except Refusal as refusal:
            return [Score.unscored(refusal.message)] * len(rollouts)
        return [self._score(row) for row in rows]

    def _score(self, row: Sequence[float]) -> Score:
        if len(row) != len(self.coefficients):
            return Score.unscored(f"Its coefficients were not fitted to the embeddings of {self.model}. Fit it again.")
        logit = self.intercept + math.fsum(weight * value for weight, value in zip(self.coefficients, row, strict=True))
        probability = (1 + math.tanh(logit / 2)) / 2  # This form cannot overflow.
        return Score(probability, f"Going by the labels, experts would give it {probability:.2f}.")


def features(model: str, replies: Sequence[tuple[Sequence[Message], str]]) -> list[list[float]]:
    """Each reply's embedding, and then its `STYLE_FEATURES`."""
    asked = [prompt[-1].content if prompt else "" for prompt, _ in replies]
    texts = [text.strip() for _, text in replies]
    vectors = dict(zip([*asked, *texts], local_models.embed(model, [*asked, *texts]), strict=True))
    return [
        [*vectors[text], math.fsum(map(mul, vectors[prompt], vectors[text])), *_shape(prompt, text)]
        for prompt, text in zip(asked, texts, strict=True)
    ]


def _shape(prompt: str, reply: str) -> list[float]:
    """An embedding mostly says what a text is about, so it misses padding, lists, echoes of the prompt and loops."""
    words = _WORD.findall(reply.casefold())
    echoed = set(words) & set(_WORD.findall(prompt.casefold()))
    counts = (len(reply), reply.count("\n"), len(echoed), len(words) - len(set(words)))
    return [math.log1p(count) for count in counts]
