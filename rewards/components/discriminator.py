import math
from collections.abc import Sequence
from operator import mul
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from rewards import local_models
from rewards.context import StepContext
from rewards.correctness import ReadsCorrectness
from rewards.derived import Scored
from rewards.edit_shape import described_edit
from rewards.embedding_models import embedding_setting
from rewards.judges.asking import ask
from rewards.judges.prompting import fenced, fill, from_user, transcript, warning_about
from rewards.judges.spec import Judge
from rewards.judges.types import JudgeFailure, Question
from rewards.judges.writing import Written
from rewards.logistic import OnlineLogistic, Vector
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.types import Completion, Example, Score

Text = tuple[Example, str]


class Learned(OnlineLogistic):
    step: int | None = None  # Of its last update.


class Discriminator(ReadsCorrectness):
    """The probability that a reply is one of your demonstrations rather than the model's, from a classifier that learns
    as the run goes. Multiply it with the correctness term, so that right replies also come to resemble yours.

    The chosen features of a reply are embedded by a frozen model, as e, and the prompt's last message as p. The
    classifier is logistic regression on e beside e ⊙ p, which lets the prompt change what counts. Once a step, after
    scoring, it takes a gradient step on −log D(demonstration) − log(1 − D(rollout)). Each right rollout is paired with
    a demonstration of its own prompt, so the two sides balance. Wrong rollouts and held-out answers never train it.

    It starts at 0.5 for everything, stays there outside a run, and is saved with checkpoints. Its scores drift, so they
    do not compare across steps. Its loss is charted: 1.39 means that it cannot tell the two apart. On the raw text it
    can go by length alone, which a description by a judge prevents.
    """

    title = "Like the demonstrations"
    paper = "VARL, arXiv:2607.01181"
    judge_kinds: ClassVar[tuple[str, ...]] = ("endpoint", "chat")

    kind: Literal["discriminator"] = "discriminator"
    column: str = Field(
        "demonstration", title="Demonstrations", description="A column with a good reply, or several.", min_length=1
    )
    features: Literal["text", "changes", "description"] = Field(
        "text", title="Compare by", description="The reply itself, its edits to a source, or a judge's description."
    )
    source_column: str = Field("source", title="Source column", description="For changes: the text to be edited.")
    judge: Judge | None = Field(None, title="Judge", description="For a description: a chat model.")
    instructions: str = Field(
        "Summarise its content and structure in two sentences, whatever its length.",
        title="What to describe",
        description="For a description.",
        json_schema_extra=LONG_TEXT | ADVANCED,
    )
    model: str = embedding_setting()
    learning_rate: float = Field(
        1.5, title="Learning rate", description="Above 2 it may oscillate.", gt=0, le=100, json_schema_extra=ADVANCED
    )

    @model_validator(mode="after")
    def _features_can_be_had(self) -> Self:
        if self.features == "description" and (self.judge is None or self.judge.kind not in self.judge_kinds):
            raise ValueError("A description needs a judge that can write. Choose an endpoint or a local chat model.")
        if self.features == "changes" and not self.source_column:
            raise ValueError("Changes need the column that holds the text to be edited, such as “source”.")
        return self

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column, *([self.source_column] if self.features == "changes" else ())}))

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        learned = context.states.of(self, Learned)
        is_due = context.training and learned.step != context.step
        sampled = [(at, one) for at, one in enumerate(batch) if is_due and not one.completion.added]
        right = [(at, one.example) for at, one in sampled if self.is_right(one)]
        shown = {at: (row, context.random.choice(texts)) for at, row in right if (texts := self._demonstrations(row))}
        try:
            rows = self._rows([*((one.example, one.completion.answer) for one in batch), *shown.values()], context)
        except Refusal as refusal:
            return [Score.unscored(refusal.message)] * len(batch)
        scores = [_score(row, learned) for row in rows[: len(batch)]]
        both = ((theirs, rows[at]) for at, theirs in zip(shown, rows[len(batch) :], strict=True))
        if pairs := [
            (theirs, own) for theirs, own in both if not (isinstance(theirs, Score) or isinstance(own, Score))
        ]:
            loss = learned.learn([theirs for theirs, _ in pairs], [own for _, own in pairs], self.learning_rate)
            learned.step = context.step
            context.record(f"{self.name}_loss", loss)
        return scores

    def _demonstrations(self, example: Example) -> list[str]:
        """A cell may hold a text, a list of texts, a message, or messages that end in the reply."""
        cell = example.value(self.column)
        items = cell if isinstance(cell, list) else [cell]
        if items and isinstance(items[-1], dict):
            items = [items[-1].get("content")]
        return [text for item in items if item is not None and (text := Completion(str(item)).answer.strip())]

    def _rows(self, texts: Sequence[Text], context: StepContext) -> list[Vector | Score]:
        features = self._features(texts, context)
        prompts = [example.prompt[-1].content if example.prompt else "" for example, _ in texts]
        wanted = list(dict.fromkeys([*prompts, *(each for each in features if isinstance(each, str))]))
        vectors = dict(zip(wanted, local_models.embed(self.model, wanted), strict=True))
        return [
            each if isinstance(each, Score) else _conditioned(vectors[each], vectors[prompt])
            for prompt, each in zip(prompts, features, strict=True)
        ]

    def _features(self, texts: Sequence[Text], context: StepContext) -> list[str | Score]:
        if self.features == "text":
            return [text.strip() for _, text in texts]
        if self.features == "changes":
            lacking = Score.unscored(f"This example has no “{self.source_column}”.")
            sources = ((example.column(self.source_column), text) for example, text in texts)
            return [lacking if source is None else described_edit(source, text) for source, text in sources]
        assert self.judge
        answers = ask(self.judge, [self._question(example, text.strip()) for example, text in texts], context.ledger)
        return [Score.unscored(str(each)) if isinstance(each, JudgeFailure) else each for each in answers]

    def _question(self, example: Example, text: str) -> Question[str]:
        parts = {"conversation": transcript(example.prompt), "reply": fenced(text), "warning": warning_about(text)}
        request = from_user(fill("features", instructions=self.instructions, **parts))
        return Question(request, Written("description", "your description", may_be_cut=True), (text,))


def _conditioned(reply: Vector, prompt: Vector) -> Vector:
    """Of length 1, so that one learning rate suits every embedder."""
    product = list(map(mul, reply, prompt))
    length = math.hypot(*product) or 1.0
    return [value / math.sqrt(2) for value in (*reply, *(value / length for value in product))]


def _score(row: Vector | Score, learned: Learned) -> Score:
    if isinstance(row, Score):
        return row
    if learned.step is None:
        return Score(0.5, "It has not learned yet: that takes a run, and a right rollout with a demonstration.")
    probability = learned.probability(row)
    return Score(probability, f"It is {probability:.0%} likely to be a demonstration, as of step {learned.step:,}.")
