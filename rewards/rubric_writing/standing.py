"""Which rubrics may mark a group's replies, and what those come to."""

import statistics
from collections.abc import Sequence

from rewards.additions import Additions
from rewards.criteria import Criterion
from rewards.rubric_writing.appraisal import Draft
from rewards.types import CompletionGroup, Example, RewardResult, Score


def newly_in_effect(drafts: Sequence[Draft], results: Sequence[RewardResult], additions: Additions) -> list[Draft]:
    """Adds the readable ones to the run. One that the example has had before keeps its version, and any decision."""
    usable = []
    for draft, result in zip(drafts, results, strict=True):
        if not draft.criteria:
            continue
        index = draft.group.index or 0
        earlier = (one for one in additions.proposed(index, "criteria") if one.criteria == draft.criteria)
        addition = next(earlier, None) or additions.propose(index, "criteria", criteria=draft.criteria)
        if addition and additions.is_in_effect(addition):
            earned = "its writer unscored" if result.value is None else f"its writer earned {result.value:.3f}"
            draft.label = f"written rubric {addition.version} ({earned})"
            usable.append(draft)
    return usable


def earlier_in_effect(group: CompletionGroup, additions: Additions, most: int) -> list[Draft]:
    latest = additions.in_effect(group.index or 0, "criteria")[-most:]
    return [Draft(group, one.criteria, label=f"written rubric {one.version} (of step {one.step:,})") for one in latest]


def fixed(group: CompletionGroup, fallback: Sequence[str]) -> Draft:
    if has_own_rubric(group.example):
        return Draft(group, group.example.rubric, label="the example's own rubric")
    return Draft(group, tuple(Criterion(text=text, points=1) for text in fallback), label="the fallback criteria")


def has_own_rubric(example: Example) -> bool:
    return any(criterion.points for criterion in example.rubric)


def mean_marks(drafts: Sequence[Draft]) -> list[Score]:
    """A reply that one rubric failed to mark is unscored: a mean over the rest would not compare with its siblings'."""

    def mean(marks: Sequence[Score]) -> Score:
        verdicts = tuple(dict.fromkeys(verdict for mark in marks for verdict in mark.verdicts))
        if failed := next((mark for mark in marks if mark.value is None), None):
            return Score(None, failed.explanation, verdicts=verdicts)
        values = [mark.value or 0.0 for mark in marks]
        listed = "; ".join(f"{value:.2f} by {draft.label}" for value, draft in zip(values, drafts, strict=True))
        return Score(statistics.fmean(values), f"{listed}.", verdicts=verdicts)

    return [mean(marks) for marks in zip(*(draft.marks for draft in drafts), strict=True)]
