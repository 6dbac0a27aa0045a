"""Turns one completion's term scores into its reward."""

import math
from collections.abc import Callable, Collection
from functools import partial

from rewards.formula import Formula
from rewards.spec import RewardSpec
from rewards.types import RewardResult, Score


class _NoValue(Exception):
    pass


def combiner(reward: RewardSpec, may_fail: Collection[str] = ()) -> Callable[[dict[str, Score]], RewardResult]:
    formula = Formula(reward.formula, (term.name for term in reward.terms)) if reward.combine == "formula" else None
    return partial(_combine, reward, formula, may_fail)


def _combine(
    reward: RewardSpec, formula: Formula | None, may_fail: Collection[str], scores: dict[str, Score]
) -> RewardResult:
    failures = [
        f"{name}: {score.explanation}"
        for name, score in scores.items()
        if score.applicable and score.value is None and name not in may_fail
    ]
    if failures:
        return RewardResult(None, scores, " ".join(failures))
    values = {name: score.value for name, score in scores.items() if score.value is not None}
    shut = [term.name for term in reward.terms if term.gate is not None and values.get(term.name, math.inf) < term.gate]
    try:
        value = _by_formula(formula, values) if formula else _by_weights(reward, values)
        for term in reward.terms:
            value = term.adjust(value, values[term.name]) if term.name in values else value
        if not math.isfinite(value):
            raise OverflowError
    except _NoValue as reason:
        return RewardResult(None, scores, str(reason))
    except (ArithmeticError, ValueError):
        if shut:  # A gate is the way to guard a formula such as log(term).
            return RewardResult(reward.gate_reward, scores, failed_gates=tuple(shut))
        given = ", ".join(f"{name} = {score:g}" for name, score in values.items())
        return RewardResult(None, scores, f"The {reward.combine} has no finite value where {given}.")
    return RewardResult(min(value, reward.gate_reward) if shut else value, scores, failed_gates=tuple(shut))


def _by_formula(formula: Formula, values: dict[str, float]) -> float:
    if not formula.used & values.keys() and formula.used:
        raise _NoValue("No term of the formula applies to this example.")
    return formula(dict.fromkeys(formula.used, 0.0) | values)


def _by_weights(reward: RewardSpec, values: dict[str, float]) -> float:
    weighted = [(term.weight, values[term.name]) for term in reward.terms if term.weight and term.name in values]
    full_marks = sum(weight for weight, _ in weighted if weight > 0)
    if not (weighted if reward.combine == "sum" else full_marks):
        raise _NoValue("No term with a positive weight applies to this example.")
    if reward.combine == "product":
        # Two negative scores must not multiply into a good reward.
        return math.prod(max(value, 0) ** weight for weight, value in weighted)
    total = sum(weight * value for weight, value in weighted)
    return total if reward.combine == "sum" else total / full_marks
