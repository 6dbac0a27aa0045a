"""A stage's card in the pipeline form. It is derived from the stage's class, so a new stage needs no form."""

import inspect
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import tomli_w
from django import forms
from django.db.models import Exists, OuterRef, Q
from django.http import QueryDict
from pydantic.fields import FieldInfo

from rewards.refusals import Refusal
from rewards.registry import marked
from rewards.settings_files import parse_toml
from webapp.forms.base import Form
from webapp.forms.derived import DerivedForm
from webapp.forms.pipeline_wires import WIRES, Wire, WireField, token_for
from webapp.forms.stage_settings import BLANK, OverridesForm, let_models_be_wired
from webapp.models import Label, Queue
from workers.methods.objectives.slot import OBJECTIVES
from workers.methods.stages.slot import STAGES, Product, Stage
from workers.methods.stages.train import Train
from workers.recipes import DEFAULT_RECIPE, recipes
from workers.spec import STARTER_MODEL, RunSpec, checked_settings

_QUEUES = {"widget": "queues"}
_MAIN_RUN_SETTINGS = ("steps", "learning_rate", "prompts_per_step", "samples_per_prompt", "kl_weight", "evaluate")


class StageForm(DerivedForm[Stage]):
    """Its prefix is a key that stays with it. Wires hold such keys, so a move or a new name leaves them whole."""

    stage: Stage | None = None  # With keys in its wires. None while a setting has a mistake.
    wires: list[Wire]
    flow: str  # What it reads and makes.
    is_new = False
    _set_apart: tuple[str, ...] = ("kind",)

    def __init__(self, method: type[Stage], key: str, data: QueryDict | None, shown: Mapping[str, Any]) -> None:
        fields = method.model_fields
        self.wired: list[Product] = [product for product in WIRES if product in fields]
        names = [name for name in fields if name not in (*self._set_apart, *self.wired)]
        names.sort(key=lambda name: name not in inspect.get_annotations(method))  # Its own before those it inherits.
        super().__init__(method, names, data, prefix=key, initial=dict(shown))
        self.kind = str(fields["kind"].default)
        self.token = token_for(key)
        self.title, self.summary, self.paper = method.title, method.summary(), method.paper
        self.fields["name"].widget.attrs["data-name"] = True
        let_models_be_wired(self)
        for product in self.wired:
            self.fields[product] = WireField(label=fields[product].title, required=False)
        for name in names:
            if marked(fields[name], _QUEUES):
                self.fields[name] = _queues_field(
                    fields[name], data.getlist(self.add_prefix(name)) if data else shown.get(name)
                )

    @property
    def called(self) -> str:
        return self.stage.name if self.stage else str(self["name"].value() or "").strip() or self._plain().name

    @cached_property
    def sketch(self) -> Stage:
        """Enough of it to draw the wiring by, even while it has mistakes. It is named by its key."""
        return (self.stage or self._plain()).model_copy(update={"name": self.token, **self._wiring()})

    def parts(self) -> list[DerivedForm[Any]]:
        return [self]

    def has_errors(self) -> bool:
        return any(part.errors for part in self.parts())

    def own_fields(self) -> list[forms.BoundField]:
        fields = (field for field in self.main_fields() if field.name != "name")
        return sorted(fields, key=_place)

    def clean(self) -> None:
        stage = self.build(self._wiring())
        self.stage = None if self.errors else stage

    def refuse(self, refusal: Refusal) -> None:
        Form.refuse(next((part for part in self.parts() if refusal.field in part.fields), self), refusal)

    def _plain(self) -> Stage:
        return self.settings.model_construct(kind=self.kind, name=self.kind.replace("_", " "))

    def _wiring(self) -> dict[str, Any]:
        chosen = {product: tuple(self[product].value() or ()) for product in self.wired}
        return {product: each if product == "data" else "".join(each[:1]) for product, each in chosen.items()}


class TrainForm(StageForm):
    """Its objective's settings and a run's main ones have fields. A box of TOML holds all the others."""

    _set_apart = ("kind", "recipe", "settings")

    recipe = forms.CharField(widget=forms.HiddenInput)
    objective_kind = forms.CharField(widget=forms.HiddenInput, required=False)
    other = forms.CharField(
        label="Other run settings",
        help_text='In TOML, as in a RUN.toml, such as schedule = "cosine". They override those for all runs.',
        required=False,
        widget=forms.Textarea({"rows": "4", "class": "code wide", "spellcheck": "false", "autocapitalize": "off"}),
    )

    def __init__(self, key: str, data: QueryDict | None, shown: Mapping[str, Any]) -> None:
        super().__init__(Train, key, data, shown)
        settings = dict(shown.get("settings", {}))
        of_objective = dict(settings.pop("objective", {}))
        self.initial["objective_kind"] = of_objective.pop("kind", "")
        kind = self["objective_kind"].value()
        self._kind = (
            {"kind": kind} if kind in OBJECTIVES.classes and OBJECTIVES.classes[kind].makes != "nothing" else {}
        )
        self._recipe = str(self["recipe"].value())
        recipe = recipes()[self._recipe]
        self.title, self.summary, self.paper = recipe.title, recipe.summary, recipe.paper

        base = {"model": STARTER_MODEL, "recipe": self._recipe}
        objective = RunSpec.model_validate(base | {"objective": self._kind}).objective
        inherited = objective.model_dump(mode="json")
        names = [name for name in inherited if name != "kind"]
        self.objective = OverridesForm(
            type(objective), names, inherited, data, prefix=f"{key}-objective", initial=of_objective
        )
        names = [name for name in _MAIN_RUN_SETTINGS if name not in objective.ignores]
        self.run = OverridesForm(RunSpec, names, base, data, prefix=f"{key}-run", initial=settings)
        if "epochs" in inherited:
            self.run.fields["steps"].help_text = "Used when epochs is 0."
        if "learning_rate" not in recipe.settings:
            self.run.fields["learning_rate"].widget.attrs["placeholder"] = "Automatic"

        other = {name: value for name, value in settings.items() if name not in names}
        # A blank field inherits, so it cannot say that a setting of the recipe's is to be empty.
        if emptied := {name: value for name, value in of_objective.items() if value in BLANK and inherited[name]}:
            other["objective"] = emptied
        self.initial["other"] = tomli_w.dumps(other)

    def parts(self) -> list[DerivedForm[Any]]:
        return [self, self.objective, self.run]

    def own_fields(self) -> list[forms.BoundField]:
        fields = [*self.objective.main_fields(), *self.run, *super().own_fields()]
        return sorted(fields, key=_place)

    def advanced_fields(self) -> list[forms.BoundField]:
        return [*super().advanced_fields(), *self.objective.advanced_fields(), self["other"]]

    def shows_advanced(self) -> bool:
        return bool(self["other"].errors or self["other"].value()) or self.objective.shows_advanced()

    def clean(self) -> None:
        settings = self._settings() if all([self.objective.is_valid(), self.run.is_valid()]) else None
        stage = self.build(self._wiring() | {"recipe": self._recipe, "settings": settings or {}})
        self.stage = None if self.has_errors() else stage

    def _settings(self) -> dict[str, Any] | None:
        try:
            other = parse_toml(self.cleaned_data.get("other", "").encode(), "This")
            of_objective = other.pop("objective", {})
            if not isinstance(of_objective, dict):
                raise Refusal("The objective is a table of settings. For another objective, add another stage.")
            if twice := sorted(other.keys() & self.run.given | of_objective.keys() & self.objective.given):
                raise Refusal(f"“{twice[0]}” is also set above. Take it out of one place.")
            of_objective = self._kind | self.objective.given | of_objective
            settings = self.run.given | other | ({"objective": of_objective} if of_objective else {})
            checked_settings(settings | {"model": STARTER_MODEL, "recipe": self._recipe})
        except (Refusal, ValueError) as fault:
            self.add_error("other", str(fault))
            return None
        return settings

    def _plain(self) -> Stage:
        return Train(recipe=self._recipe, settings={"objective": self._kind})


def card_showing(stage: Stage, key: str, wiring: Mapping[str, list[str]]) -> StageForm:
    shown = stage.model_dump(mode="json") | dict(wiring)
    card = TrainForm(key, None, shown) if isinstance(stage, Train) else StageForm(type(stage), key, None, shown)
    card.stage = stage
    return card


def card_submitted(key: str, data: QueryDict) -> StageForm | None:
    """None for a kind or a recipe that is not installed."""
    method = STAGES.classes.get(data.get(f"{key}-kind", ""))
    if method is Train:
        return TrainForm(key, data, {}) if data.get(f"{key}-recipe") in recipes() else None
    return StageForm(method, key, data, {}) if method else None


def fresh_card(choice: str, key: str) -> StageForm | None:
    """`choice` is one of `stages_on_offer`."""
    kind, _, recipe = choice.partition(":")
    method = STAGES.classes.get(kind)
    if method is Train:
        return TrainForm(key, None, {"recipe": recipe}) if recipe in recipes() else None
    return StageForm(method, key, None, {}) if method else None


def stages_on_offer() -> dict[str, list[tuple[str, str, str]]]:
    """The choice, title and summary of each, by family. Training is offered once for each recipe."""
    families: dict[str, list[tuple[str, str, str]]] = {Train.family: []}
    for kind, method in STAGES.classes.items():
        if method is not Train:
            families.setdefault(method.family, []).append((kind, method.title, method.summary()))
    for name, recipe in recipes().items():
        is_variant = name != DEFAULT_RECIPE and recipe.settings.get("objective") is None
        family = "GRPO with other methods" if is_variant else Train.family
        families.setdefault(family, []).append((f"train:{name}", recipe.title, recipe.summary))
    return {family: sorted(choices, key=lambda choice: choice[1].casefold()) for family, choices in families.items()}


def _place(field: forms.BoundField) -> tuple[bool, bool]:
    """The page shows wide fields and then boxes last, and the keyboard should meet them in that order."""
    return field.widget_type == "checkbox", "wide" in field.field.widget.attrs.get("class", "")


def _queues_field(setting: FieldInfo, chosen: Iterable[Any] | None) -> forms.Field:
    ids = [int(each) for each in map(str, chosen or ()) if each.isdecimal() and len(each) < 10]
    labelled = Exists(Label.objects.current().filter(item__queue=OuterRef("pk")))
    found = dict(Queue.objects.filter(Q(labelled, archived=False) | Q(pk__in=ids)).values_list("pk", "name"))
    choices = found | {each: f"Queue {each}, which is not here" for each in ids if each not in found}
    return forms.TypedMultipleChoiceField(
        label=setting.title,
        help_text=(setting.description or "") if choices else "No queue has labels yet.",
        choices=list(choices.items()),
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
