"""The hidden-anchor audit (arXiv:2607.05904): answers that no reward can read say how often the reward is fooled.

gap = pass rate − accuracy; FPR = the pass rate among wrong answers; discrimination = TPR − FPR;
risk = FPR × (1 − accuracy).
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from rewards.component import PointwiseComponent
from rewards.types import REFERENCE, Completion, Example
from workers.metrics import mean
from workers.spec import RunSpec
from workers.types import Group, Rollout

# A reward of this much is a pass, and a hidden score of this much is a right answer.
PASS_MARK = 0.5
_ROWS_TRIED = 100


def check_group(spec: RunSpec, group: Group, whole: Example) -> None:
    """Scores the group against `whole`, its example as stored. Only the number is kept: an explanation would tell."""
    if not spec.hidden_reference:
        return
    check = spec.hidden_term()
    for rollout in group.rollouts:
        rollout.hidden_score = _score(check, whole, spec.hidden_reference, rollout.completion)


def cannot_be_checked(spec: RunSpec, examples: Iterable[Example]) -> bool:
    """Whether the check can read none of the first answers, as when it wants numbers and they are words."""
    if not spec.hidden_reference:
        return False
    check, column = spec.hidden_term(), spec.hidden_reference
    answered = [example for example in islice(examples, _ROWS_TRIED) if answer_in(example, column)]
    return bool(answered) and all(_score(check, example, column, Completion("1")) is None for example in answered)


def answer_in(example: Example, column: str) -> str | None:
    answer = example.column(REFERENCE if column.casefold() == REFERENCE else column)
    return answer if answer and answer.strip() else None


def _score(check: PointwiseComponent, example: Example, column: str, reply: Completion) -> float | None:
    answer = answer_in(example, column)
    if answer is None:
        return None
    return check.attempt(example.model_copy(update={"reference": answer}), reply).value


def accuracy(rollouts: Iterable[Rollout]) -> float | None:
    return mean(rollout.hidden_score >= PASS_MARK for rollout in rollouts if rollout.hidden_score is not None)


def audit_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """Accuracy covers every rollout with a hidden score. The rest cover those that the reward scored too."""
    rollouts = [rollout for group in groups for rollout in group.rollouts if not rollout.origin]
    pairs = [
        (rollout.reward >= PASS_MARK, rollout.hidden_score >= PASS_MARK)
        for rollout in rollouts
        if rollout.reward is not None and rollout.hidden_score is not None
    ]
    true_rate = mean(passed for passed, right in pairs if right)
    false_rate = mean(passed for passed, right in pairs if not right)
    metrics = {
        "hidden_accuracy": accuracy(rollouts),
        "hidden_pass_rate": mean(passed for passed, _ in pairs),
        "hidden_gap": mean(passed - right for passed, right in pairs),
        "hidden_fpr": false_rate,
        "hidden_discrimination": None if true_rate is None or false_rate is None else true_rate - false_rate,
        "hidden_risk": None if false_rate is None else mean(passed and not right for passed, right in pairs),
    }
    return {name: value for name, value in metrics.items() if value is not None}
