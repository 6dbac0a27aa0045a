"""The playground's forms."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.candidates import offered_candidates
from webapp.forms.base import Form
from webapp.forms.setting_fields import TextField
from webapp.models import ChatSettings, Dataset, DatasetVersion, RewardVersion, Split
from webapp.queries.chat_setups import Setup, Side, Source, side_for
from webapp.queries.versions import versions_on_offer

SIDES = ("first", "second")
TYPED = "typed"

_LONGEST_TEXT = 200_000
_SOURCE = re.compile(r"([0-9]{1,9}):(train|held_out):([1-9][0-9]{0,8})")
_NAME = {"placeholder": "A Hugging Face name or a folder", "spellcheck": "false", "autocapitalize": "off"}


def _text(label: str, help_text: str = "", **attributes: Any) -> TextField:
    widget = forms.Textarea({"rows": 2, "dir": "auto"} | attributes)
    return TextField(
        label=label, help_text=help_text, required=False, strip=False, max_length=_LONGEST_TEXT, widget=widget
    )


def source_named(key: str) -> Source | None:
    """From `VERSION_ID:SPLIT:PLACE`, as a link or the page's hidden field has it."""
    found = _SOURCE.fullmatch(key)
    version = DatasetVersion.objects.select_related("dataset").filter(pk=found[1]).first() if found else None
    if found is None or version is None or int(found[3]) > version.count_in(found[2]):
        return None
    return Source.at(version, found[2], int(found[3]))


class ChatForm(Form):
    first = forms.CharField(label="First model", required=False, widget=forms.Select)
    first_name = forms.CharField(label="First model's name", required=False, max_length=500)
    second = forms.CharField(label="Second model", required=False, widget=forms.Select)
    second_name = forms.CharField(label="Second model's name", required=False, max_length=500)
    message = _text("Message", placeholder="Write a message")
    reference = _text("Reference answer", "For the reward to compare with. The models do not see it.", rows=1)
    source = forms.CharField(required=False, widget=forms.HiddenInput)

    reward = forms.ModelChoiceField(RewardVersion.objects.all(), label="Reward", required=False)
    system_prompt = _text("System prompt", rows=3)
    temperature = forms.FloatField(
        label="Temperature", help_text="0 is greedy.", min_value=0, max_value=5, widget=forms.TextInput
    )
    max_new_tokens = forms.IntegerField(label="Max new tokens", min_value=1, max_value=32_768, widget=forms.TextInput)
    seed = forms.IntegerField(label="Seed", min_value=0, max_value=2**32 - 1, widget=forms.TextInput)
    thinking = forms.ChoiceField(label="Thinking", choices=[("auto", "Auto"), ("on", "On"), ("off", "Off")])

    def __init__(self, data: QueryDict | None = None, initial: Mapping[str, Any] | None = None) -> None:
        offered = offered_candidates(endpoints=False)
        listed = {"", TYPED, *(key for _, choices in offered for key, _ in choices)}
        values = dict(data.items()) if data is not None else ChatSettings().model_dump() | dict(initial or {})
        for name in SIDES:
            if values.get(name, "") not in listed:  # Linked to, or pruned since it was chosen.
                values |= {name: TYPED, f"{name}_name": values[name]}
        super().__init__(None if data is None else values, initial=values)
        for name in SIDES:
            none = [("", "No second model")] if name == "second" else []
            self.fields[name].widget.choices = [*none, *offered, (TYPED, "A model by name…")]
            self.fields[f"{name}_name"].widget.attrs |= _NAME | {"aria-label": self.fields[f"{name}_name"].label}
        rewards = list(versions_on_offer(RewardVersion, "reward"))
        if chosen := str(self["reward"].value() or ""):
            rewards += [one for one in versions_on_offer(RewardVersion, "reward", chosen[:18]) if one not in rewards]
        self.fields["reward"].widget.choices = [("", "Do not score"), *((one.pk, str(one)) for one in rewards)]
        self.reward_shown = next((one for one in rewards if str(one.pk) == chosen), None)

    def pickers(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[name], self[f"{name}_name"]) for name in SIDES]

    def clean(self) -> None:
        self._sides: list[Side] = []
        for name in SIDES:
            field = f"{name}_name" if self.cleaned_data.get(name) == TYPED else name
            if key := self.cleaned_data.get(field):
                try:
                    self._sides.append(side_for(key))
                except Refusal as refusal:
                    self.add_error(field, refusal.message)
            elif field != "second" and field not in self.errors:
                self.add_error(field, "Choose a model, or type its name.")

    def setup(self) -> Setup:
        return Setup(self._sides, ChatSettings.model_validate(self.cleaned_data), self.cleaned_data["reward"])


class ReferenceForm(Form):
    reference = _text("Reference answer")


class SavePromptForm(Form):
    dataset = forms.ModelChoiceField(
        Dataset.objects.filter(archived=False, pipeline=None).order_by("-pk"),
        label="Dataset",
        empty_label="A new dataset",
        required=False,
        help_text="An existing one gets a new version, with all its other examples as they are.",
    )
    name = forms.CharField(label="Name of the new dataset", required=False, max_length=120)
    split = forms.ChoiceField(label="Use it for", choices=[(Split.TRAIN, "Training"), (Split.HELD_OUT, "Holding out")])
    reference = _text("Reference answer", "Optional. The right answer, for rewards that compare with one.")

    def clean(self) -> None:
        if self.cleaned_data.get("dataset") or "dataset" in self.errors:
            return
        self.cleaned_data["split"] = Split.TRAIN  # A dataset cannot have only held-out examples.
        if self.cleaned_data.get("name") == "":
            self.add_error("name", "Name the new dataset.")
