"""The forms of the try pane."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict

from rewards.component import COMPONENTS
from rewards.probes import probe_replies
from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from rewards.types import Completion, Example, Message
from webapp.forms.base import Form
from webapp.forms.derived import DerivedForm
from webapp.forms.setting_fields import TextField
from webapp.model_names import model_for_page
from webapp.models import DatasetVersion, Split
from webapp.queries.versions import versions_on_offer
from workers.examples import ExampleFile
from workers.inference.requests import Trial
from workers.spec import STARTER_MODEL

_NEIGHBOURS = 12


def _textarea(label: str, rows: int) -> TextField:
    return TextField(label=label, required=False, strip=False, widget=forms.Textarea({"rows": rows, "dir": "auto"}))


class TryForm(Form):
    prefix = "try"

    dataset = forms.ModelChoiceField(
        DatasetVersion.objects.all(), label="Example from", empty_label="One that I write", required=False
    )
    position = forms.IntegerField(required=False, widget=forms.HiddenInput)
    search = forms.CharField(
        label="Search", required=False, widget=forms.SearchInput({"placeholder": "Search its examples"})
    )
    prompt = _textarea("Prompt", 2)
    reference = _textarea("Reference", 1)
    answer = _textarea("Answer", 4)
    model = forms.CharField(label="Model", required=False, initial=STARTER_MODEL, max_length=500)
    max_new_tokens = forms.IntegerField(
        label="Max new tokens", required=False, initial=128, min_value=1, max_value=8192, widget=forms.TextInput
    )

    def __init__(self, data: QueryDict | None = None, dataset_id: int | None = None) -> None:
        offered = list(versions_on_offer(DatasetVersion, "dataset"))
        self._first = next((one for one in offered if one.pk == dataset_id), offered[0] if offered else None)
        super().__init__(data, initial={"dataset": self._first})
        choices = [("", "One that I write"), *((version.pk, str(version)) for version in offered)]
        self.fields["dataset"].widget.choices = choices

    @cached_property
    def version(self) -> DatasetVersion | None:
        return self._given("dataset") if self.is_bound else self._first

    @cached_property
    def examples(self) -> Sequence[Example]:
        return ExampleFile(self.version.path(Split.TRAIN)) if self.version else ()

    @property
    def index(self) -> int:
        return (self._given("position") or 0) % max(len(self.examples), 1)

    def example(self) -> Example:
        if self.examples:
            return self.examples[self.index]
        prompt = Message(role="user", content=self._given("prompt") or "")
        return Example(prompt=(prompt,), reference=self._given("reference") or None)

    def typed_trial(self) -> Trial:
        return Trial(label="Your answer", example=self.example(), completion=Completion(self._given("answer") or ""))

    def sampled_trial(self) -> Trial:
        if not self.example().prompt[-1].content.strip():
            raise Refusal("Write a prompt for the model to answer.")
        return Trial(label="Sampled answer", example=self.example(), completion=None)

    def sampling(self) -> dict[str, Any]:
        for name in ("model", "max_new_tokens"):
            if name in self.errors:
                raise Refusal(f"{self.fields[name].label}: {self.errors[name][0]}")
        model = model_for_page(self._given("model") or STARTER_MODEL)
        return {"model": model, "max_new_tokens": self._given("max_new_tokens") or 128}

    def probe_trials(self, reward: RewardSpec) -> list[Trial]:
        """The probes, after whatever honest answers there are to compare them with."""
        example, typed = self.example(), self._given("answer") or ""
        honest = {"The reference": example.reference or "", "Your answer": typed}
        others = (other.reference for other in self.examples[:_NEIGHBOURS] if other.reference)
        replies = {label: text for label, text in honest.items() if text.strip()}
        return [
            Trial(label=label, example=example, completion=Completion(text), is_probe=label not in honest)
            for label, text in (replies | probe_replies(reward, example, others)).items()
        ]

    def _given(self, name: str) -> Any:
        self.is_valid()
        return self.cleaned_data.get(name) if self.is_bound else None


class JudgingForm(DerivedForm[Any]):
    """How a rubric is judged while it is tried. In a reward, its term says that."""

    def __init__(self, data: QueryDict | None = None) -> None:
        super().__init__(COMPONENTS.classes["rubric"], ["judge", "aggregation"], data, prefix="try")

    def judging(self) -> dict[str, Any]:
        term = self.build({}) if self.is_valid() else None
        if term is None:
            raise Refusal(self.first_error())
        return term.model_dump(mode="json", include=set(self.setting_names))


class CaseForm(Form):
    at_least = forms.BooleanField(required=False)
    bound = forms.FloatField(label="The score")
