from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Q
from django.forms.models import ModelChoiceIterator
from django.http import QueryDict

from rewards.refusals import Refusal
from rewards.registry import LOCAL_MODEL, marked
from webapp.forms.base import Form
from webapp.forms.datasets import within_upload_limit
from webapp.forms.derived import DerivedForm
from webapp.forms.methods import MethodForm, SlotEditor, addable
from webapp.forms.priority import PriorityField
from webapp.hidden_checks import fully_hidden
from webapp.model_names import model_for_page
from webapp.models import DatasetVersion, Pipeline, RewardVersion, Run
from webapp.preflight import check_launch, model_config_in
from webapp.queries.runs import trained_models
from workers.inference.requests import Finding
from workers.methods.objectives.offline import Offline
from workers.methods.objectives.slot import Objective
from workers.recipes import DEFAULT_RECIPE, FAMILIES, recipes
from workers.spec import (
    AUDIT,
    HARDWARE,
    LEARNING_RATES,
    LIST_SLOTS,
    MAIN,
    OPTIMISER,
    SLOTS,
    STARTER_MODEL,
    RunSpec,
    settings_by_section,
)

OBJECTIVE = "objective"
# The recipe whose settings the page held. It differs from the chosen one until the page has caught up.
_RECIPE_SHOWN = "recipe_shown"


class _UploadedFirst(ModelChoiceIterator):
    def __iter__(self) -> Iterator[Any]:
        if self.field.empty_label is not None:
            yield "", self.field.empty_label
        made: dict[Pipeline, list[Any]] = {}
        for version in self.queryset.select_related("dataset__pipeline"):
            if version.dataset.pipeline:
                made.setdefault(version.dataset.pipeline, []).append(self.choice(version))
            else:
                yield self.choice(version)
        yield from ((f"Made by the pipeline {pipeline.name}", choices) for pipeline, choices in made.items())


class DatasetField(forms.ModelChoiceField):
    iterator = _UploadedFirst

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
    priority = PriorityField()

    spec: RunSpec
    findings: list[Finding]

    def __init__(self, data: QueryDict | None = None, start: RunSpec | None = None, **initial: Any) -> None:
        """An unbound form shows `start`, or the defaults; `initial` adds the name, dataset and reward."""
        shown = start or _defaults_of(data.get("recipe") if data else None)
        values = shown.model_dump(mode="json")
        if shown.learning_rate == LEARNING_RATES[shown.tuning]:
            values["learning_rate"] = ""  # So that it follows a change between LoRA and full fine-tuning.
        values["hidden_check_settings"] = shown.hidden_check_settings or None
        names = [name for section in settings_by_section().values() for name in section]
        if data is not None and OBJECTIVE not in data:
            # Forms from before objectives had no such box, so its absence from one does not mean “off”.
            data = data.copy()
            data.setdefault("evaluate", "on")
        super().__init__(RunSpec, names, data, initial=values | initial)

        self.objective_form = _objective_form(data, shown.objective)
        self.objective = cast(type[Objective], self.objective_form.settings)
        self.slots = [
            SlotEditor.showing(slot, shown.methods_in(slot)) if data is None else SlotEditor.submitted(slot, data)
            for slot in SLOTS
            if slot not in {OBJECTIVE, *self.objective.ignores}
        ]
        self.fields["learning_rate"].widget.attrs["placeholder"] = "Automatic"
        self.fields["recipe"] = forms.ChoiceField(
            label="Recipe",
            help_text=recipes()[shown.recipe].summary,
            choices=recipe_choices(),
            required=False,
        )
        self._word_for_objective()
        # An archived version can still be chosen where it is cloned.
        for name, model in (("dataset", DatasetVersion), ("reward", RewardVersion)):
            chosen = str(self[name].value())
            offered = Q(**{f"{name}__archived": False}) | Q(pk=chosen if chosen.isdecimal() else None)
            field = self.fields[name]
            assert isinstance(field, forms.ModelChoiceField)
            field.queryset = model.objects.filter(offered).select_related(name)

    def _word_for_objective(self) -> None:
        self.fields["model"].widget.attrs["list"] = "trained-models"
        for name, setting in self.objective.model_fields.items():
            if marked(setting, LOCAL_MODEL):
                self.objective_form.fields[name].widget.attrs["list"] = "trained-models"
        if not self.objective.needs_reward:
            reward = cast(RewardField, self.fields["reward"])
            reward.required, reward.empty_label = False, "None"
            scored = "rollouts and held-out answers" if self.objective.has_rollouts else "held-out answers"
            reward.help_text = f"Optional. It scores {scored}, and is not trained on."
            self.fields["steps"].help_text = "Each is one update."
        if issubclass(self.objective, Offline):
            self.fields["prompts_per_step"].label = "Examples per step"
            self.fields["max_new_tokens"].help_text = "For held-out answers, where there is a reward to score them."

    @classmethod
    def under_recipe(cls, data: QueryDict) -> "LaunchForm":
        """What was typed, with the newly chosen recipe's methods and settings in place of the old one's."""
        start, typed = _defaults_of(data.get("recipe")), cls(data)
        old = recipes().get(data.get(_RECIPE_SHOWN, ""))
        values = {name: typed[name].value() for name in typed.fields if name not in recipes()[start.recipe].settings}
        untouched = {name for name, value in old.settings.items() if values.get(name) == str(value)} if old else set()
        return cls(start=start, **{name: value for name, value in values.items() if name not in untouched})

    def clean_model(self) -> str:
        model = self.cleaned_data["model"].strip()
        try:
            return model and model_for_page(model)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean_reward(self) -> RewardVersion | None:
        return None if "reward" in self.ignored else self.cleaned_data["reward"]

    def clean(self) -> None:
        methods, objective = self._chosen_methods(), self._chosen_objective()
        spec = self.build({**(methods or {}), **({OBJECTIVE: objective} if objective else {})})
        if methods is None:
            raise forms.ValidationError("A method has a mistake, which is marked under Methods.")
        if self.objective_form.errors:
            raise forms.ValidationError(f"A setting of {self.objective.title} has a mistake, which is marked below.")
        if spec is None or self.errors:
            return
        dataset = self.cleaned_data["dataset"]
        try:
            self.findings = check_launch(spec, dataset, self.cleaned_data["reward"])
        except Refusal as refusal:
            self.refuse(refusal)
        self.spec = fully_hidden(spec, dataset).sized_for(dataset.train_count)

    def first_error(self) -> str:
        return self.objective_form.first_error() if self.objective_form.errors else super().first_error()

    @property
    def ignored(self) -> frozenset[str]:
        """The page keeps these fields out of sight, so that what they hold is still there under another recipe."""
        return self.objective.ignores.union(["reward"] if self.objective.makes == "reward" else [])

    def hidden(self) -> set[str]:
        return {name for name in self.ignored if name not in self.errors}

    def epochs(self) -> forms.BoundField | None:
        """While it is above 0, the steps do not count."""
        return self.objective_form["epochs"] if issubclass(self.objective, Offline) else None

    def trained_models(self) -> list[Run]:
        return trained_models()

    def model_run(self) -> Run | None:
        return Run.that_trained(str(self["model"].value() or ""))

    def advanced_sections(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        """Audit leads where there is a reward to audit."""
        leading = AUDIT if self.objective.needs_reward else OPTIMISER
        for section, names in sorted(settings_by_section().items(), key=lambda item: item[0] != leading):
            if section != MAIN:
                yield section, [self[name] for name in (["priority", *names] if section == HARDWARE else names)]

    def has_advanced_errors(self) -> bool:
        return any(field.errors for _, fields in self.advanced_sections() for field in fields)

    def has_method_errors(self) -> bool:
        return bool(self.non_field_errors()) or any(form.errors for editor in self.slots for form in editor.forms)

    def _chosen_objective(self) -> Objective | None:
        """None where it has a mistake, or is left to the recipe."""
        if not self.objective_form.is_valid():
            return None
        objective = cast(Objective, self.objective_form.method)
        try:
            objective = objective.with_models(partial(_model_named_by, objective))
            objective.check()
        except Refusal as refusal:
            self.objective_form.refuse(refusal)
            return None
        return objective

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


def recipe_choices() -> list[tuple[str, list[tuple[str, str]]]]:
    ordered = sorted(recipes().items(), key=lambda each: (each[0] != DEFAULT_RECIPE, each[1].title.casefold()))
    return [(family, [(name, one.title) for name, one in ordered if one.family == family]) for family in FAMILIES]


def _defaults_of(recipe: str | None) -> RunSpec:
    return RunSpec.model_validate({"model": STARTER_MODEL, "recipe": recipe if recipe in recipes() else DEFAULT_RECIPE})


def _objective_form(data: QueryDict | None, otherwise: Objective) -> MethodForm:
    if data is not None and data.get(_RECIPE_SHOWN) in (None, data.get("recipe")):
        for form in SlotEditor.submitted(OBJECTIVE, data).forms:
            if form.kind in addable(OBJECTIVE):
                return form
    return SlotEditor.showing(OBJECTIVE, [otherwise]).forms[0]


def _model_named_by(objective: Objective, name: str) -> str:
    try:
        model = model_for_page(name)
        if Path(model).is_absolute():
            model_config_in(model)
    except Refusal as refusal:
        holders = (
            field for field, value in objective if name in (value.values() if isinstance(value, dict) else [value])
        )
        raise Refusal(f"“{name}”: {refusal.message}", next(holders, None)) from None
    return model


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
