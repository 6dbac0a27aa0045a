"""How good a written rubric is: the writer's reward."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from rewards import local_models
from rewards.criteria import Criterion
from rewards.embedding_models import cosine
from rewards.judges.asking import ask
from rewards.judges.forms import Rating
from rewards.judges.prompting import fenced, fill, from_user, transcript, warning_about
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.policy import PolicyView
from rewards.rubric_writing.marking import Marker
from rewards.rubric_writing.reading import as_text
from rewards.types import CompletionGroup, Message, RewardResult, Score

DISCRIMINATION, DIVERSITY, REDUNDANCY = "discrimination", "diversity", "redundancy"
REFLECTION, SIMILARITY = "reflection", "similarity"
WEIGHTS = {
    "self_supervised": dict.fromkeys((DISCRIMINATION, DIVERSITY, REFLECTION), 1 / 3),
    "supervised": dict.fromkeys((DISCRIMINATION, DIVERSITY, REFLECTION, SIMILARITY), 1 / 4),
    "base": {DISCRIMINATION: 0.3, REFLECTION: 0.6, REDUNDANCY: -0.1},
}
_ALIKE = 0.8  # The mean cosine above which criteria are redundant.
_WORST = {REFLECTION: -1.0, REDUNDANCY: 1 - _ALIKE}


@dataclass
class Draft:
    """One written rubric, with the policy's replies that it was written for."""

    group: CompletionGroup
    criteria: tuple[Criterion, ...]  # Empty where none could be read.
    marks: list[Score] = field(default_factory=list)  # Of each reply, by these criteria.
    terms: dict[str, Score] = field(default_factory=dict)
    label: str = ""  # Names it in the explanation of a reply's score.

    def result(self, mode: str) -> RewardResult:
        weights = WEIGHTS[mode]
        if not self.criteria:  # At 0, it would beat a real rubric whose revisions went badly.
            lowest = sum(weight * _WORST.get(name, 0) for name, weight in weights.items())
            return RewardResult(lowest, dict.fromkeys(weights, Score.not_applicable("No criterion can be read in it.")))
        terms = {name: self.terms[name] for name in weights}
        if failures := [f"{name}: {score.explanation}" for name, score in terms.items() if score.value is None]:
            return RewardResult(None, terms, " ".join(failures))
        return RewardResult(sum(weights[name] * (score.value or 0.0) for name, score in terms.items()), terms)


def add_marks(drafts: Sequence[Draft], marker: Marker) -> None:
    papers = [(draft.group.example, draft.group.completions, draft.criteria) for draft in drafts]
    for draft, marks in zip(drafts, marker.mark(papers), strict=True):
        draft.marks = marks


def add_discrimination(drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        values = _values(draft.marks)
        draft.terms[DISCRIMINATION] = _failure(draft.marks) or Score(
            statistics.pstdev(values), f"The replies score from {min(values):.2f} to {max(values):.2f}."
        )


def add_diversity(drafts: Sequence[Draft], embedder: str) -> None:
    texts = [criterion.text for draft in drafts for criterion in draft.criteria]
    vectors = dict(zip(texts, local_models.embed(embedder, texts), strict=True))
    for draft in drafts:
        pairs = combinations((vectors[criterion.text] for criterion in draft.criteria), 2)
        if not (cosines := [cosine(*pair) for pair in pairs]):
            draft.terms[DIVERSITY] = draft.terms[REDUNDANCY] = Score(0.0, "It has one criterion.")
            continue
        mean = statistics.fmean(cosines)
        explanation = f"The mean cosine between its criteria is {mean:.2f}."
        draft.terms[DIVERSITY] = Score((1 - mean) / 2, explanation)
        draft.terms[REDUNDANCY] = Score(max(0.0, mean - _ALIKE), explanation)


def add_reflection(
    drafts: Sequence[Draft], policy: PolicyView, max_new_tokens: int, marker: Marker, most: int | None, *, by_gold: bool
) -> None:
    """The policy revises the first `most` replies with each rubric before it. Both versions are then marked."""
    requests = [
        [
            *draft.group.example.prompt,
            Message(role="assistant", content=reply.answer),
            *from_user(fill("revise_by_rubric", rubric=as_text(draft.criteria))),
        ]
        for draft in drafts
        for reply in draft.group.completions[:most]
    ]
    revisions = iter(policy.write(requests, max_new_tokens))
    papers = []
    for draft in drafts:
        example, replies = draft.group.example, draft.group.completions[:most]
        revised = [next(revisions) for _ in replies]
        papers.append(
            (example, [*replies, *revised], example.rubric) if by_gold else (example, revised, draft.criteria)
        )
    for draft, marks in zip(drafts, marker.mark(papers), strict=True):
        marks = marks if by_gold else [*draft.marks[:most], *marks]
        if failure := _failure(marks):
            draft.terms[REFLECTION] = failure
            continue
        values, half = _values(marks), len(marks) // 2
        before, after = statistics.fmean(values[:half]), statistics.fmean(values[half:])
        draft.terms[REFLECTION] = Score(after - before, f"Revising took the mean from {before:.2f} to {after:.2f}.")


def add_similarity(drafts: Sequence[Draft], marker: Marker) -> None:
    def question(draft: Draft) -> Question[Answer]:
        example, written = draft.group.example, as_text(draft.criteria)
        parts = {"conversation": transcript(example.prompt), "gold": as_text(example.rubric)}
        request = fill("rubric_likeness", written=fenced(written), warning=warning_about(written), **parts)
        return Question(from_user(request), Rating(0, 10), (written,))

    questions = list(map(question, drafts))
    for draft, answer in zip(drafts, ask(marker.judge, questions, marker.ledger), strict=True):
        draft.terms[SIMILARITY] = (
            Score.unscored(str(answer))
            if isinstance(answer, JudgeFailure)
            else Score(answer.value / 10, f"Rated {answer.value:.3g} of 10. {answer.explanation}".strip())
        )


def _values(marks: Sequence[Score]) -> list[float]:
    return [mark.value for mark in marks if mark.value is not None]


def _failure(marks: Sequence[Score]) -> Score | None:
    return next((Score.unscored(mark.explanation) for mark in marks if mark.value is None), None)
