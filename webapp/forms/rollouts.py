import django_filters
from django import forms
from django.db.models import F, Q, QuerySet
from django.http import QueryDict

from webapp.forms.base import Form
from webapp.models import Rollout, Run, Split
from webapp.queries.rollout_order import ORDERS
from webapp.queries.rollout_pages import Matches
from webapp.queries.rollout_text import has_text
from webapp.queries.rollouts import run_rollouts

_MAX_STEP, _MAX_ID = 2**31 - 1, 2**63 - 1
_ONLY = {
    "truncated": ("Cut off", Q(truncated=True)),
    "unscored": ("Unscored", Q(reward=None)),
    "tied": ("In a tied group", Q(group_tied=True)),
    "above": ("Above their group", Q(advantage__gt=0)),
    "below": ("Below their group", Q(advantage__lt=0)),
}
BY_RESULT = {
    "best": ("Highest reward", F("reward").desc(nulls_last=True)),
    "worst": ("Lowest reward", F("reward").asc(nulls_last=True)),
    "longest": ("Longest", F("token_count").desc()),
}
_ORDERS = {"oldest": ("Oldest first", F("group_id").asc()), **BY_RESULT}


class _StepFilter(django_filters.Filter):
    field_class = forms.IntegerField


class RolloutSearch(django_filters.FilterSet):
    q = django_filters.CharFilter(
        label="Search", method="search", widget=forms.SearchInput({"placeholder": "Answer, prompt or reference"})
    )

    class Meta:
        form = Form

    def search(self, rollouts: QuerySet[Rollout], _name: str, text: str) -> QuerySet[Rollout]:
        return rollouts.filter(has_text(text))


class RolloutFilter(RolloutSearch):
    split = django_filters.ChoiceFilter("group_split", label="Split", choices=Split.choices, empty_label="Both")
    only = django_filters.ChoiceFilter(
        label="Show", method="keep_only", choices=[(key, label) for key, (label, _) in _ONLY.items()], empty_label="All"
    )
    from_step = _StepFilter("group_step", "gte", label="From step", min_value=0, max_value=_MAX_STEP)
    to_step = _StepFilter("group_step", "lte", label="To step", min_value=0, max_value=_MAX_STEP)
    min_reward = django_filters.NumberFilter("reward", "gte", label="Reward from")
    max_reward = django_filters.NumberFilter("reward", "lte", label="Reward to")
    order = django_filters.ChoiceFilter(
        label="Order",
        method="put_in_order",
        choices=[(key, label) for key, (label, _) in _ORDERS.items()],
        empty_label="Newest first",
    )

    @classmethod
    def of_run(cls, run: Run, data: QueryDict) -> "RolloutFilter":
        """Without the filters that have no meaning for its objective."""
        chosen = cls(data, run_rollouts(run))
        unused = set() if run.is_steered else {"above", "below"}
        if not run.objective.has_rollouts:
            unused |= {"split", "tied"}
        if run.reward_version_id is None:
            unused |= {"split", "unscored", "tied", "best", "worst", "min_reward", "max_reward"}
        chosen.filters = {name: each for name, each in chosen.filters.items() if name not in unused}
        for name in ("only", "order"):
            options = chosen.filters[name].extra
            options["choices"] = [choice for choice in options["choices"] if choice[0] not in unused]
        return chosen

    def matches(self, run: Run) -> Matches:
        """The same as `qs`, in the parts that a long run is paged by. A filter that is not valid is left out."""
        self.is_valid()
        chosen, rollouts = dict(self.form.cleaned_data), self.queryset
        text, order = chosen.pop("q", ""), ORDERS[chosen.pop("order", "")]
        for name, value in chosen.items():
            rollouts = self.filters[name].filter(rollouts, value)
        return Matches(run, rollouts, text, order)

    def keep_only(self, rollouts: QuerySet[Rollout], _name: str, key: str) -> QuerySet[Rollout]:
        return rollouts.filter(_ONLY[key][1])

    def put_in_order(self, rollouts: QuerySet[Rollout], _name: str, key: str) -> QuerySet[Rollout]:
        return rollouts.order_by(_ORDERS[key][1], "-group_id", "position")


class PlaceForm(Form):
    """Which page of rollouts to show."""

    page = forms.IntegerField(min_value=1, max_value=_MAX_STEP)
    after = forms.IntegerField(min_value=1, max_value=_MAX_ID)
    before = forms.IntegerField(min_value=1, max_value=_MAX_ID)
    count = forms.BooleanField()


class StepForm(Form):
    """Which step's groups to show."""

    step = forms.IntegerField(min_value=0, max_value=_MAX_STEP)
    split = forms.ChoiceField(choices=Split.choices, required=False)
    later = forms.BooleanField(required=False, help_text="The next step instead, which a live run may have since done.")
