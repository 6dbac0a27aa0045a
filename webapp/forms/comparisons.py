"""The forms that evaluate two models alike, and that send their answers to experts."""

from typing import Any

from django import forms
from django.db.models import Case, When
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.candidates import Candidate, candidate_for_page, offered_candidates
from webapp.forms.base import Form
from webapp.forms.queues import People, whole_number
from webapp.models import DatasetVersion, Queue, RewardVersion, Role, Split, User
from webapp.queries.names import free_name
from webapp.queries.pairing import Pairing
from webapp.queries.versions import latest_versions
from workers.spec import RunSpec

_MOST_PAIRS, _USUAL_PAIRS = 5_000, 50
_SETTINGS = ("split", "limit", "max_new_tokens", "samples", "temperature", "thinking")


class _ModelField(forms.Field):
    """A link may name a model that is not among the usual choices."""

    widget = forms.Select

    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, error_messages={"required": "Choose a model."})

    def to_python(self, value: Any) -> Candidate | None:
        try:
            return candidate_for_page(value) if value else None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


class EvaluateBothForm(Form):
    first = _ModelField("Baseline", "Usually the model before training.")
    second = _ModelField("Compared with it", "“Better” and “worse” are said of this one.")
    dataset = forms.ModelChoiceField(DatasetVersion.objects.none(), label="Dataset", empty_label=None)
    reward = forms.ModelChoiceField(RewardVersion.objects.none(), label="Reward", empty_label=None)
    split = forms.ChoiceField(label="Examples", choices=Split.choices[::-1])
    limit = whole_number("Examples to use", 0, 10_000_000, "A fixed random sample. 0 is all of them.")
    max_new_tokens = whole_number("Max new tokens", 1, 1_000_000, "A longer answer is cut off.")
    samples = whole_number("Answers per example", 1, 1024, "An example's score is their mean.")
    temperature = forms.FloatField(label="Temperature", min_value=0, max_value=5, help_text="0 is greedy.")
    thinking = forms.ChoiceField(label="Thinking", choices=[("auto", "Auto"), ("on", "On"), ("off", "Off")])

    def __init__(self, data: QueryDict | None, linked: QueryDict) -> None:
        usual = {name: RunSpec.model_fields[name].default for name in ("max_new_tokens", "thinking")}
        usual |= {"limit": 0, "samples": 1, "temperature": 0}
        super().__init__(data, initial=usual | {name: linked[name] for name in self.base_fields if linked.get(name)})
        offered = offered_candidates()
        known = {key for _, choices in offered for key, _ in choices}
        for name in ("first", "second"):
            key = self[name].value() or ""
            own = [(key, self._label_of(key))] if key and key not in known else []
            self.fields[name].widget.choices = [("", "Choose a model"), *own, *offered]
        for name, model in (("dataset", DatasetVersion), ("reward", RewardVersion)):
            linked_id = linked.get(name, "")
            versions = latest_versions(model, name)  # type: ignore[type-var]
            wanted = [*versions.values_list("pk", flat=True), *([linked_id] if _is_id(linked_id) else [])]
            self.fields[name].queryset = model.objects.filter(pk__in=wanted).select_related(name)  # type: ignore[attr-defined]

    @staticmethod
    def _label_of(key: str) -> str:
        try:
            return candidate_for_page(key).label
        except Refusal as refusal:  # Its checkpoint may have been pruned since it answered.
            return f"Not available. {refusal.message}"

    def settings(self) -> list[forms.BoundField]:
        return [self[name] for name in _SETTINGS]

    def chosen(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in ("first", "second", "dataset", "reward", *_SETTINGS)}


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 10


class BlindTestForm(Form):
    name = forms.CharField(label="Queue name", max_length=120, help_text="Experts see it, so name neither model.")
    experts = People(
        User.objects.none(),
        label="Experts",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one expert."},
    )
    pairs = whole_number("Pairs", 1, _MOST_PAIRS, "Drawn at random. 100 give a win rate to within about 10 points.")
    overlap = whole_number("Experts per pair", 1, 100, "Two or more shows how far they agree.")
    guidelines = forms.CharField(
        label="Guidelines",
        required=False,
        widget=forms.Textarea({"rows": 3, "dir": "auto"}),
        help_text="Optional, in Markdown: what makes one answer better than another.",
    )
    show_reference = forms.BooleanField(label="Show the reference answer", required=False)

    def __init__(self, data: QueryDict | None, pairing: Pairing, differing: int) -> None:
        people = User.objects.filter(is_active=True)
        experts = list(people.filter(role=Role.EXPERT)[:2])
        initial = {
            "name": free_name(Queue, f"{pairing.second.run.dataset_version.dataset.name[:100]} A/B"),
            "experts": experts if len(experts) == 1 else [],
            "pairs": min(differing, _USUAL_PAIRS),
            "overlap": 1,
        }
        super().__init__(data, initial=initial)
        experts_first = Case(When(role=Role.EXPERT, then=0), default=1)
        self.fields["experts"].queryset = people.order_by(experts_first, "username")  # type: ignore[attr-defined]
