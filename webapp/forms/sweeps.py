import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict

from rewards.refusals import Refusal, validated
from webapp.forms.base import Form
from webapp.model_names import model_for_page
from webapp.models import DatasetVersion, RewardVersion
from webapp.sweeping.plans import MOST_SETTINGS, Plan, Start, plan_sweep, shown
from webapp.sweeping.settings import Setting, sweepable
from workers.spec import RunSpec

_SALT = "sweep start"
_ROWS = range(1, MOST_SETTINGS + 1)
_PLAIN = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off"}


class SweepForm(Form):
    """It carries the run that it starts from, signed, since its settings have been checked by another form."""

    name = forms.CharField(label="Sweep name", help_text="Optional.", max_length=120, required=False)
    seeds = forms.CharField(
        help_text="Each combination is run once with each. Three or more show how much is chance.",
        max_length=1000,
        required=False,
        widget=forms.TextInput(_PLAIN),
    )

    axes: dict[str, list[str]]
    plan: Plan

    def __init__(self, start: Start, data: QueryDict | None = None, name: str = "") -> None:
        super().__init__(data, initial={"name": name, "seeds": "0, 1, 2"})
        self.start, self.settings = start, sweepable(start.spec)
        sections: dict[str, list[tuple[str, str]]] = {}
        for setting in self.settings.values():
            if len(setting.choices) != 1:
                sections.setdefault(setting.section, []).append((setting.name, f"{setting.title} ({setting.name})"))
        for row in _ROWS:
            self.fields[f"setting_{row}"] = forms.ChoiceField(
                label=f"Setting {row}", choices=[("", "None"), *sections.items()], required=False
            )
            self.fields[f"values_{row}"] = forms.CharField(
                label=f"Values of setting {row}", max_length=5000, required=False, widget=forms.TextInput(_PLAIN)
            )

    @classmethod
    def submitted(cls, data: QueryDict) -> "SweepForm":
        try:
            definition, dataset, reward = signing.loads(data.get("start", ""), salt=_SALT)
        except signing.BadSignature:
            raise Refusal("This page no longer knows which settings the sweep starts from. Begin again.") from None
        spec = validated(RunSpec, definition, "The sweep")
        versions = DatasetVersion.objects.get(pk=dataset), RewardVersion.objects.filter(pk=reward).first()
        return cls(Start(spec, *versions), data)

    def signed_start(self) -> str:
        spec, dataset, reward = self.start.spec, self.start.dataset, self.start.reward
        return signing.dumps([spec.model_dump(mode="json"), dataset.pk, reward and reward.pk], salt=_SALT)

    def model_name(self) -> str:
        return shown(self.start.spec.model)

    def rows(self) -> Iterator[tuple[forms.BoundField, forms.BoundField]]:
        for row in _ROWS:
            setting, values = self[f"setting_{row}"], self[f"values_{row}"]
            values.help_text = values.field.help_text = _hint(self.settings.get(setting.value()))
            yield setting, values

    def clean(self) -> None:
        self.axes = {}
        try:
            for row in _ROWS:
                self._read_row(row)
            if not self.errors:
                self.plan = plan_sweep(self.start, self.axes, _listed(self.cleaned_data["seeds"]))
        except Refusal as refusal:
            self.refuse(refusal)

    def _read_row(self, row: int) -> None:
        name, typed = self.cleaned_data.get(f"setting_{row}"), self.cleaned_data.get(f"values_{row}", "")
        if not name:
            if typed and name is not None:
                raise Refusal("Choose the setting that these values are for, or clear them.", f"setting_{row}")
            return
        if name in self.axes:
            raise Refusal(f"{name} is chosen twice. Put all its values in one list.", f"setting_{row}")
        if self.settings[name].is_model:
            self.axes[name] = _models(typed, f"values_{row}")
        else:
            self.axes[name] = _phrases(typed) if name == "layers" else _listed(typed)
        if not self.axes[name] and f"values_{row}" not in self.errors:
            raise Refusal(f"Give some values for {name}.", f"values_{row}")


def _listed(typed: str) -> list[Any]:
    return re.findall(r"[^,\s]+", typed)


def _phrases(typed: str) -> list[str]:
    return list(filter(None, map(str.strip, typed.split(","))))


def _models(typed: str, field: str) -> list[str]:
    """A folder's name may have spaces in it."""
    models = []
    for name in _phrases(typed):
        try:
            models.append(model_for_page(name))
        except Refusal as refusal:
            raise Refusal(f"“{name}”: {refusal.message}", field) from None
    return models


def _hint(setting: Setting | None) -> str:
    if setting is None:
        return "Separated by commas."
    if setting.name == "layers":
        return f"It is now {setting.value}. Include “all” to see contributions, as in “all, 4, middle 5, 3+7”."
    choices = f"Choose from {', '.join(setting.choices)}." if setting.choices else "Separate them with commas."
    return f"It is now {shown(setting.value)}. {choices}"
