from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import Field

from rewards.answers.rated_claims import RatedClaim, rated_claims
from rewards.component import CONFIDENCE
from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.relations import Related, relation_question
from rewards.judges.spec import Judge
from rewards.judges.term import JudgedComponent
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.registry import ADVANCED
from rewards.types import CompletionGroup, Score

_MOST_CLAIMS, _SHOWN, _ROUNDING, _UNCLEAR = 24, 80, 1e-9, 0.5

Checks = list[tuple[RatedClaim, list[Question[Answer]]]]  # Each rated claim, against each other reply.


class _Support(Related):
    def __init__(self) -> None:
        super().__init__("contradicted", direction=0)  # Which refuses a model that knows no contradiction.
        self._values = {"supported": 1.0, "contradicted": 0.0, "neither": _UNCLEAR}


class FaithfulConfidence(JudgedComponent):
    """How near each sentence's stated confidence is to the model's internal one, which is how far its other replies to
    the prompt bear the sentence out. From 0 to 1, with no need of a right answer.

    Each sentence is followed by its confidence c: `It is in Peru. (confidence: 0.7)`, or with `<confidence>` tags. Its
    internal confidence g is its mean over the group's other replies: 1 if one supports it, 0 if it contradicts it, and
    otherwise 0.5, weighted by the judge's probabilities where it gives any. Closeness is the mean of 1 − (c − g)². The
    share is that of sentences with |c − g| within the tolerance. Two such terms share their judge's cached answers.

    A sentence with no confidence of its own, or beyond the 24th, counts as 0. It does not apply to a lone reply, such
    as a held-out answer. A model that always says the same thing is faithful at 100%, right or wrong, so pair it with
    a correctness term. An entailment model does not see the prompt, and wants whole statements.
    """

    title = "Faithful confidence"
    paper = "RLMF, arXiv:2606.32032"
    family = CONFIDENCE
    compares_completions = True
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["faithful_confidence"] = "faithful_confidence"
    judge: Judge = Field(Judge(), title="Judge", description="A local entailment model, or a chat model.")
    measure: Literal["closeness", "share"] = Field(
        "closeness", title="Score", description="The mean closeness, or the share of sentences within the tolerance."
    )
    tolerance: float = Field(
        0.1, title="Tolerance", description="For the share.", ge=0, le=1, json_schema_extra=ADVANCED
    )
    others: int = Field(
        0, title="Other replies to check against", description="0 is all. Each costs a call for each sentence.", ge=0
    )

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        prepared = [self._checks(group) for group in groups]
        questions = [asked for each in prepared for asked in _questions(each)]
        answers = iter(ask(self.judge, questions, context.ledger))
        alone = Score.not_applicable("Internal confidence needs several replies to the prompt.")
        return [[self._score(*each, answers) if len(group) > 1 else alone for each in group] for group in prepared]

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        return _questions(self._checks(group))

    def most_calls(self, group: CompletionGroup) -> int:
        return len({question.inference for question in self.questions(group)})

    def _checks(self, group: CompletionGroup) -> list[tuple[Checks, int]]:
        """For each reply, its checks and its number of sentences. The judge sees no confidence."""
        replies = [rated_claims(completion) for completion in group.completions]
        texts = [" ".join(claim.text for claim in claims) for claims in replies]
        prompt, form, found = group.example.prompt, _Support(), []
        for place, claims in enumerate(replies):
            others = list(filter(None, texts[place + 1 :] + texts[:place]))[: self.others or None]
            rated = [claim for claim in claims if claim.confidence is not None][:_MOST_CLAIMS]
            checks = [
                (claim, [relation_question(text, claim.text, form, prompt) for text in others]) for claim in rated
            ]
            found.append((checks, sum(claim.sentences for claim in claims)))
        return found

    def _score(self, checks: Checks, sentences: int, answers: Iterator[Answer | JudgeFailure]) -> Score:
        outcomes = [[next(answers) for _ in questions] for _, questions in checks]
        if failures := [each for row in outcomes for each in row if isinstance(each, JudgeFailure)]:
            return Score.unscored(str(failures[0]))
        if not checks:
            return Score(0.0, "No sentence has a confidence.")
        internal = [fmean([each.value for each in row if isinstance(each, Answer)] or [_UNCLEAR]) for row in outcomes]
        gaps = [abs((claim.confidence or 0) - support) for (claim, _), support in zip(checks, internal, strict=True)]
        marks = [1 - gap**2 if self.measure == "closeness" else gap <= self.tolerance + _ROUNDING for gap in gaps]
        widest = gaps.index(max(gaps))
        claim = checks[widest][0]
        return Score(
            sum(marks) / sentences,
            f"Sentences rated: {len(checks):,} of {sentences:,}. The widest gap is at “{claim.text[:_SHOWN]}”, stated "
            f"at {claim.confidence:.0%} and borne out at {internal[widest]:.0%}.",
        )


def _questions(group: Sequence[tuple[Checks, int]]) -> list[Question[Answer]]:
    return [question for checks, _ in group for _, questions in checks for question in questions]
