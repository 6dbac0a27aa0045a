from django import forms
from django.db.models import Q
from django.http import QueryDict

from webapp.forms.base import Form
from webapp.forms.queues import People
from webapp.models import Role, Run, User


class ApproversForm(Form):
    approvers = People(User.objects.none(), label="Experts", required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, run: Run, data: QueryDict | None = None) -> None:
        named = list(run.approvers.values_list("user", flat=True))
        super().__init__(data, initial={"approvers": named})
        people = User.objects.filter(Q(is_active=True, role=Role.EXPERT) | Q(pk__in=named))
        self.fields["approvers"].queryset = people.order_by("username")  # type: ignore[attr-defined]
