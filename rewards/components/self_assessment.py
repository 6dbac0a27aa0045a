from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards.answers.estimates import estimate_in
from rewards.component import CONFIDENCE
from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.registry import ADVANCED, LONG_TEXT, TERM, Needs
from rewards.self_rating import FAITHFULNESS_QUESTION, asked_to_rate
from rewards.types import Completion, Score


class SelfAssessment(DerivedComponent):
    """How well the model, asked afterwards, can guess the score that another term gave its reply. From 0 to 1.

    The question follows the reply as a further turn, and is answered greedily. With M that answer and F the other
    term's score, held to between 0 and 1, the score is 1 − (M − F)². An answer with no figure in it scores 0.

    The guess itself is not trained on: the score favours replies that the model understands. It costs one short
    generation for each different reply, and applies only in a run that has the model.
    """

    title = "Knows its own score"
    paper = "RLMF, arXiv:2606.32032"
    family = CONFIDENCE

    kind: Literal["self_assessment"] = "self_assessment"
    term: str = Field(
        title="Term to guess", description="One above that scores from 0 to 1.", min_length=1, json_schema_extra=TERM
    )
    question: str = Field(
        FAITHFULNESS_QUESTION,
        title="Question",
        description="It should describe that term, and ask for a number from 0 to 1.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    max_new_tokens: int = Field(
        16, title="Max new tokens", description="Raise it for a model that thinks.", ge=1, json_schema_extra=ADVANCED
    )

    def needs(self) -> Needs:
        return Needs(policy=True)

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        assert context.policy
        asked = {
            (one.group, one.completion.answer): asked_to_rate(one.example.prompt, one.completion.answer, self.question)
            for one in batch
        }
        guesses = dict(zip(asked, context.policy.write(list(asked.values()), self.max_new_tokens), strict=True))
        return [_score(guesses[one.group, one.completion.answer], one.values[self.term]) for one in batch]


def _score(guess: Completion, value: float) -> Score:
    estimate, actual = estimate_in(guess), min(max(value, 0.0), 1.0)
    if estimate is None:
        return Score(0.0, f"It gave no figure from 0 to 1, but “{guess.answer.strip()[:80]}”.")
    return Score(1 - (estimate - actual) ** 2, f"It guessed {estimate:.2f}, and scored {actual:.2f}.")
