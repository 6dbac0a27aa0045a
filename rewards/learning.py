"""Fits a light reward model to labels, and makes it part of a reward."""

from collections.abc import Sequence
from itertools import chain, count
from typing import Any, Literal

from pydantic import BaseModel, Field

from rewards.components.learned_reward import STYLE_FEATURES, LearnedReward, features
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.refusals import Refusal, validated
from rewards.spec import RewardSpec
from rewards.types import Completion, Message

__all__ = [
    "EMBEDDING_MODEL",
    "FEWEST_OF_EACH",
    "How",
    "LabelledReply",
    "fit_learned_reward",
    "with_learned_term",
    "without_learned_term",
]

How = Literal["multiply", "average", "replace"]

FEWEST_OF_EACH = 3
_NAME = "learned"
# How much the embedding is stretched before the penalty, from the least trust in it to the most.
_EMBEDDING_SCALES = (0.3, 1.0, 3.0, 10.0)
_FOLDS = 5
_LEAST_SPREAD = 0.05
_LEAST_WEIGHT = 0.02


class LabelledReply(BaseModel):
    prompt: tuple[Message, ...]
    reply: str
    target: float = Field(ge=0, le=1)
    # For a term that will multiply a reward, that reward's score: it need only tell apart what the reward lets through.
    weight: float = Field(1, ge=0, le=1)


def fit_learned_reward(model: str, cases: Sequence[LabelledReply]) -> LearnedReward:
    """Loads the embedding model. How closely to fit is chosen by cross-validation over prompts."""
    import numpy as np

    targets = np.array([case.target for case in cases])
    middle = (targets.min() + targets.max()) / 2 if cases else 0
    better, worse = int((targets > middle).sum()), int((targets < middle).sum())
    if min(better, worse) < FEWEST_OF_EACH:
        raise Refusal(
            f"A reward model needs at least {FEWEST_OF_EACH} better and {FEWEST_OF_EACH} worse replies to learn from, "
            f"and these {len(cases)} labels do not differ enough. Label more, or ask experts for corrected answers."
        )
    rows = np.array(features(model, [(case.prompt, Completion(case.reply).answer) for case in cases]))
    prompts = [repr(case.prompt) for case in cases]
    weights = np.array([max(case.weight, _LEAST_WEIGHT) for case in cases])
    coefficients, intercept = _fit(rows, targets, weights, _embedding_scale(rows, targets, weights, prompts))
    rounded = tuple(round(float(weight), 5) for weight in coefficients)
    return LearnedReward(name=_NAME, model=model, coefficients=rounded, intercept=round(intercept, 5))


def without_learned_term(reward: RewardSpec) -> RewardSpec | None:
    """Less the learned term that a new one replaces, or None if only learned terms would be left.

    One that its author has made an ordinary part of the reward stays.
    """
    others = tuple(term for term in reward.terms if not (isinstance(term, LearnedReward) and term.blend != "term"))
    if all(isinstance(term, LearnedReward) for term in others):
        return None
    return reward.model_copy(update={"terms": others})


def with_learned_term(reward: RewardSpec, term: LearnedReward, how: How = "multiply") -> RewardSpec:
    base = without_learned_term(reward)
    if how == "replace" or base is None:
        return RewardSpec(terms=(term.model_copy(update={"name": _NAME, "weight": 1.0, "blend": "term"}),))
    taken = {each.name for each in base.terms}
    name = next(name for name in chain([_NAME], (f"{_NAME}_{number}" for number in count(2))) if name not in taken)
    added = term.model_copy(update={"name": name, "weight": 0.0, "blend": how})
    return validated(RewardSpec, dict(reward) | {"terms": (*base.terms, added)}, "The new reward")


def _fit(rows: Any, targets: Any, weights: Any, embedding_scale: float) -> tuple[Any, float]:
    """Coefficients and an intercept. A score between 0 and 1 counts as that much of a yes and the rest of a no."""
    import numpy as np
    from sklearn.linear_model import LogisticRegression

    style = len(STYLE_FEATURES)
    scales = np.full(rows.shape[1], embedding_scale)
    scales[-style:] = 1 / np.maximum(rows[:, -style:].std(axis=0), _LEAST_SPREAD)
    centre = rows.mean(axis=0)
    scaled = (rows - centre) * scales
    shares = np.concatenate([targets * weights, (1 - targets) * weights])
    fitted = LogisticRegression(max_iter=2000).fit(np.vstack([scaled, scaled]), np.repeat([1, 0], len(rows)), shares)
    coefficients = fitted.coef_[0] * scales
    return coefficients, float(fitted.intercept_[0] - coefficients @ centre)


def _embedding_scale(rows: Any, targets: Any, weights: Any, prompts: Sequence[str]) -> float:
    """The least that does about as well as the best on prompts left out, since a policy exploits any chance fit."""
    import numpy as np
    from scipy.special import expit
    from sklearn.model_selection import GroupKFold

    folds = min(_FOLDS, len(set(prompts)))
    if folds < 2:
        return _EMBEDDING_SCALES[0]
    errors = np.zeros((len(_EMBEDDING_SCALES), len(rows)))
    for train, test in GroupKFold(folds).split(rows, groups=prompts):
        if targets[train].min() < targets[train].max():
            for at, scale in enumerate(_EMBEDDING_SCALES):
                coefficients, intercept = _fit(rows[train], targets[train], weights[train], scale)
                errors[at, test] = weights[test] * (expit(rows[test] @ coefficients + intercept) - targets[test]) ** 2
    best = errors[errors.mean(axis=1).argmin()]
    allowed = best.mean() + best.std() / np.sqrt(len(rows))
    return next(scale for scale, error in zip(_EMBEDDING_SCALES, errors.mean(axis=1), strict=True) if error <= allowed)
