import re
from collections.abc import Mapping
from typing import Any

import django_filters
from django.core.validators import RegexValidator
from django.db.models import Q, QuerySet

from webapp.evaluating.passing import ROUNDING
from webapp.evaluating.summary import MOST_EXAMPLES_LISTED
from webapp.forms.rollouts import BY_RESULT, RolloutSearch
from webapp.models import Evaluation, Rollout
from webapp.queries.evaluation_answers import answers_of

_SHOWN = {"passed": "Passed", "failed": "Not passed", "unscored": "Unscored", "truncated": "Cut off"}
_NUMBERS = RegexValidator(
    re.compile(rf"\A[0-9]{{1,9}}(?:[, ]+[0-9]{{1,9}}){{0,{MOST_EXAMPLES_LISTED - 1}}}[, ]*\Z"),
    f"Give up to {MOST_EXAMPLES_LISTED} numbers, such as 3, 17.",
)


class AnswerFilter(RolloutSearch):
    only = django_filters.ChoiceFilter(label="Show", method="keep", choices=list(_SHOWN.items()), empty_label="All")
    examples = django_filters.CharFilter(label="Example numbers", method="of_examples", validators=[_NUMBERS])
    min_reward = django_filters.NumberFilter("reward", "gte", label="Reward from")
    max_reward = django_filters.NumberFilter("reward", "lte", label="Reward to")
    order = django_filters.ChoiceFilter(
        label="Order",
        method="put_in_order",
        choices=[(key, label) for key, (label, _) in BY_RESULT.items()],
        empty_label="By example",
    )

    def __init__(self, evaluation: Evaluation, data: Mapping[str, Any]) -> None:
        super().__init__(data, answers_of(evaluation).select_related("group"))
        self._pass_mark, self._passing = evaluation.settings.passes_from, evaluation.passing

    def keep(self, answers: QuerySet[Rollout], _name: str, key: str) -> QuerySet[Rollout]:
        conditions = {
            "passed": self._by_mark("gte"),
            "failed": self._by_mark("lt"),
            "unscored": Q(reward=None),
            "truncated": Q(truncated=True),
        }
        return answers.filter(conditions[key])

    def _by_mark(self, lookup: str) -> Q:
        """`Passing.passes`, for the database."""
        by_reward = Q((f"reward__{lookup}", self._pass_mark))
        if not self._passing.term:
            return by_reward
        value = f"terms__{self._passing.term_place}__value"
        has_none = Q((value, None))
        by_term = Q((f"{value}__{lookup}", self._passing.term_mark - ROUNDING), reward__isnull=False)
        return (by_term & ~has_none) | (by_reward & has_none)

    def of_examples(self, answers: QuerySet[Rollout], _name: str, numbers: str) -> QuerySet[Rollout]:
        return answers.filter(group__example_index__in=[int(each) - 1 for each in numbers.replace(",", " ").split()])

    def put_in_order(self, answers: QuerySet[Rollout], _name: str, key: str) -> QuerySet[Rollout]:
        return answers.order_by(BY_RESULT[key][1], "group__example_index", "position")
