"""What a pipeline is given: its datasets, rewards and models."""

from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from webapp.forms.base import Form
from webapp.forms.launch import DatasetField, RewardField
from webapp.forms.pipeline_wires import token_for
from webapp.models import DatasetVersion, RewardVersion
from workers.methods.stages.slot import check_name
from workers.spec import STARTER_MODEL

INPUTS = {"data": "dataset", "reward": "reward", "model": "model"}  # The noun for each product that can be given.


def version_field(noun: str, chosen: Any, *, fixed: bool, required: bool = True) -> forms.Field:
    """An archived version is on offer only where it is chosen already."""
    field, model = (DatasetField, DatasetVersion) if noun == "dataset" else (RewardField, RewardVersion)
    offered = Q(pk=chosen if str(chosen).isdecimal() else None)
    if not fixed:
        offered |= Q(**{f"{noun}__archived": False})
    return field(
        model.objects.filter(offered).select_related(noun),
        label=noun.capitalize(),
        required=required,
        empty_label=None if fixed and chosen else "Choose…" if required else "None",
        error_messages={"required": f"Choose a {noun}."},
    )


class InputForm(Form):
    """A dataset, a reward or a model beside the main one, with the name that stages know it by."""

    is_new = False

    def __init__(self, product: str, key: str, data: QueryDict | None, *, fixed: bool = False, **initial: Any) -> None:
        super().__init__(data, prefix=key, initial=initial)
        self.product, self.noun, self.token = product, INPUTS[product], token_for(key)
        self.is_fixed = fixed and product != "model"
        self.fields["name"] = forms.CharField(
            label=f"Name of another {self.noun}",
            widget=forms.TextInput({"data-name": product == "model", "readonly": self.is_fixed}),
            error_messages={"required": "Give it a name that stages can be wired to."},
        )
        if product == "model":
            self.fields["value"] = forms.CharField(
                label="Model",
                max_length=500,
                widget=forms.TextInput({"spellcheck": "false", "autocapitalize": "off"}),
                error_messages={"required": f"Name a model, such as {STARTER_MODEL}."},
            )
        else:
            chosen = data.get(self.add_prefix("value")) if data else initial.get("value")
            self.fields["value"] = version_field(self.noun, chosen, fixed=fixed)

    @property
    def called(self) -> str:
        return str(self["name"].value() or "").strip()

    def clean_name(self) -> str:
        try:
            return check_name(self.called)
        except ValueError as fault:
            raise forms.ValidationError(str(fault)) from None
