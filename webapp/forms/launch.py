from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Q
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.forms.base import Form
from webapp.forms.datasets import within_upload_limit
from webapp.forms.derived import DerivedForm
from webapp.forms.methods import SlotEditor
from webapp.hidden_checks import fully_hidden
from webapp.model_names import model_for_page
from webapp.models import DatasetVersion, RewardVersion
from webapp.preflight import check_launch
from workers.inference.requests import Finding
from workers.recipes import recipes
from workers.spec import AUDIT, LEARNING_RATES, LIST_SLOTS, MAIN, SLOTS, STARTER_MODEL, RunSpec, settings_by_section


class DatasetField(forms.ModelChoiceField):
    def label_from_instance(self, version: DatasetVersion) -> str:
        return f"{version} ({version.train_count:,} training, {version.held_out_count:,} held out)"


class RewardField(forms.ModelChoiceField):
    def label_from_instance(self, version: RewardVersion) -> str:
        return f"{version} ({', '.join(version.term_names)})"


class LaunchForm(DerivedForm[RunSpec]):
    name = forms.CharField(label="Run name", help_text="Optional.", max_length=120, required=False)
    dataset = DatasetField(
        DatasetVersion.objects.none(), empty_label="Choose…", error_messages={"required": "Choose a dataset."}
    )
    reward = RewardField(
        RewardVersion.objects.none(), empty_label="Choose…", error_messages={"required": "Choose a reward."}
    )

    spec: RunSpec
    findings: list[Finding]

    def __init__(self, data: QueryDict | None = None, start: RunSpec | None = None, **initial: Any) -> None:
        """An unbound form shows `start`, or the defaults; `initial` adds the name, dataset and reward."""
        shown = start or RunSpec.model_validate({"model": STARTER_MODEL})
        values = shown.model_dump(mode="json")
        if shown.learning_rate == LEARNING_RATES[shown.tuning]:
            values["learning_rate"] = ""  # So that it follows a change between LoRA and full fine-tuning.
        values["hidden_check_settings"] = shown.hidden_check_settings or None
        names = [name for section in settings_by_section().values() for name in section]
        super().__init__(RunSpec, names, data, initial=values | initial)
        self.slots = [
            SlotEditor.showing(slot, shown.methods_in(slot)) if data is None else SlotEditor.submitted(slot, data)
            for slot in SLOTS
        ]
        self.fields["learning_rate"].widget.attrs["placeholder"] = "Automatic"
        self.fields["recipe"] = forms.ChoiceField(
            label="Recipe",
            help_text=self.fields["recipe"].help_text,
            choices=[(name, recipe.title) for name, recipe in recipes().items()],
            required=False,
        )
        # An archived version can still be chosen where it is cloned.
        for name, model in (("dataset", DatasetVersion), ("reward", RewardVersion)):
            chosen = str(self[name].value())
            offered = Q(**{f"{name}__archived": False}) | Q(pk=chosen if chosen.isdecimal() else None)
            field = self.fields[name]
            assert isinstance(field, forms.ModelChoiceField)
            field.queryset = model.objects.filter(offered).select_related(name)

    @classmethod
    def under_recipe(cls, data: QueryDict) -> "LaunchForm":
        """What was typed, with the newly chosen recipe's methods and settings in place of the old one's."""
        recipe = data.get("recipe", "") if data.get("recipe") in recipes() else next(iter(recipes()))
        typed = cls(data)
        kept = {name: typed[name].value() for name in typed.fields if name not in recipes()[str(recipe)].settings}
        return cls(start=RunSpec.model_validate({"model": STARTER_MODEL, "recipe": recipe}), **kept)

    def clean_model(self) -> str:
        model = self.cleaned_data["model"].strip()
        try:
            return model and model_for_page(model)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean(self) -> None:
        methods = self._chosen_methods()
        spec = self.build(methods or {})
        if methods is None:
            raise forms.ValidationError("A method has a mistake, which is marked under Advanced.")
        if spec is None or self.errors:
            return
        try:
            self.findings = check_launch(spec, self.cleaned_data["dataset"], self.cleaned_data["reward"])
        except Refusal as refusal:
            self.refuse(refusal)
        self.spec = fully_hidden(spec, self.cleaned_data["dataset"])

    def advanced_sections(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for section, names in sorted(settings_by_section().items(), key=lambda item: item[0] != AUDIT):
            if section != MAIN:
                yield section, [self[name] for name in names]

    def has_advanced_errors(self) -> bool:
        in_fields = any(field.errors for _, fields in self.advanced_sections() for field in fields)
        return in_fields or any(form.errors for editor in self.slots for form in editor.forms)

    def _chosen_methods(self) -> Mapping[str, Any] | None:
        chosen: dict[str, Any] = {}
        for editor in self.slots:
            methods = editor.methods()
            if methods is None:
                return None
            if editor.slot in LIST_SLOTS:
                chosen[editor.slot] = methods
            elif methods:
                chosen[editor.slot] = methods[0]
        return chosen


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class SeveralFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        return [super(SeveralFilesField, self).clean(file, initial) for file in data or [None]]


class ImportRunForm(Form):
    run_files = SeveralFilesField(
        label="RUN.toml",
        help_text="Choose its dataset and reward files along with it, unless it was exported from here. "
        "A zip from “Export with data” works too.",
        widget=SeveralFiles(),
        validators=[within_upload_limit],
        error_messages={"required": "Choose a RUN.toml."},
    )
