"""Runs a reward's terms over a batch."""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from rewards.combining import combiner
from rewards.component import Component
from rewards.context import StepContext
from rewards.policy import Interruption, NoWeights
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, RewardResult, Score

logger = logging.getLogger(__name__)

_ONLY_IN_A_RUN = Score.not_applicable("It asks the model that is being trained, which only a run has.")


def score_groups(
    reward: RewardSpec,
    groups: Sequence[CompletionGroup],
    context: StepContext | None = None,
    may_fail: Collection[str] = (),
) -> list[list[RewardResult]]:
    """A result for each completion of each group. It stands without the terms in `may_fail`, which only measure."""
    context = context or StepContext()
    combine = combiner(reward, may_fail)
    by_term: dict[str, list[list[Score]]] = {}
    for term in reward.terms:
        given = groups
        if read := term.reads():
            given = [replace(one, scores={name: by_term[name][at] for name in read}) for at, one in enumerate(groups)]
        by_term[term.name] = score_term(term, given, context)
    return [
        [
            combine({name: scores[group_index][index] for name, scores in by_term.items()})
            for index in range(len(group.completions))
        ]
        for group_index, group in enumerate(groups)
    ]


def score_term(term: Component, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
    """Where it applies. A failure becomes an unscored result."""
    if context.policy is None and term.needs().policy:
        return [[_ONLY_IN_A_RUN] * len(group.completions) for group in groups]
    applies = [term.applies_to(group.example) for group in groups]
    chosen = [group for group, applying in zip(groups, applies, strict=True) if applying]
    scored = iter(_run_term(term, chosen, context) if chosen else ())
    passed_over = Score.not_applicable(f"Only for examples {term.condition}.")
    return [
        next(scored) if applying else [passed_over] * len(group.completions)
        for group, applying in zip(groups, applies, strict=True)
    ]


def _run_term(term: Component, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
    try:
        scores = term.score_groups(groups, context)
        if [len(group) for group in scores] != [len(group.completions) for group in groups]:
            raise ValueError("The term did not give one score for each completion.")
    except Interruption:
        raise
    except NoWeights:
        return [[_ONLY_IN_A_RUN] * len(group.completions) for group in groups]
    except Exception as error:
        logger.exception("The term %s failed on a whole batch", term.name)
        return [[Score.unscored(f"{type(error).__name__}: {error}")] * len(group.completions) for group in groups]
    return [[_finite(score) for score in group] for group in scores]


def _finite(score: Score) -> Score:
    if score.value is None or math.isfinite(score.value):
        return score
    return Score.unscored(f"The term gave {score.value}, which is not a finite number.")
