"""The pipeline form: its own settings, what it is given, and a card for each stage."""

from collections.abc import Mapping
from itertools import chain, count
from typing import Any

from django import forms
from django.db.models import Case, When
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.forms.base import Form
from webapp.forms.datasets import within_upload_limit
from webapp.forms.derived import DerivedForm
from webapp.forms.launch import SeveralFiles, SeveralFilesField
from webapp.forms.pipeline_inputs import INPUTS, InputForm, version_field
from webapp.forms.pipeline_wires import TOKEN, WIRES, draw_wires, new_key, token_for
from webapp.forms.stage_settings import OverridesForm
from webapp.forms.stages import StageForm, card_showing, card_submitted, fresh_card
from webapp.model_names import model_for_page
from webapp.models import DatasetVersion, Pipeline, RewardVersion, Role, User
from webapp.pipeline_checks import check_amendment, check_pipeline
from webapp.queries.judges import judge_for_page
from workers.methods.stages.slot import START, Stage
from workers.methods.stages.train import Train
from workers.spec import STARTER_MODEL, RunSpec
from workers.staging.spec import MAX_STAGES, SHARED, PipelineSpec
from workers.staging.wiring import Miswired, models_named

_OWN = [name for name in PipelineSpec.model_fields if name not in ("experts", "models", "shared", "stages")]
_IN_SIGHT = ("max_new_tokens", "seed")

Versions = Mapping[str, DatasetVersion | RewardVersion | None]


class PipelineForm(DerivedForm[PipelineSpec]):
    """Made by `showing` or `submitted`. With `amended`, its stages, datasets and rewards are that pipeline's."""

    name = forms.CharField(label="Pipeline name", help_text="Optional.", max_length=120, required=False)

    spec: PipelineSpec
    datasets: dict[str, DatasetVersion]
    rewards: dict[str, RewardVersion]

    def __init__(self, data: QueryDict | None, amended: Pipeline | None, initial: dict[str, Any]) -> None:
        super().__init__(PipelineSpec, _OWN, data, initial=initial)
        self.amended = amended
        self.inputs: list[InputForm] = []
        self.cards: list[StageForm] = []
        self.shared = OverridesForm(
            RunSpec, SHARED, {"model": STARTER_MODEL}, data, prefix="shared", initial=initial.get("shared")
        )
        for noun in ("dataset", "reward"):
            chosen = (data or initial).get(noun)
            self.fields[noun] = version_field(noun, chosen, fixed=bool(amended), required=noun == "dataset")
        self.fields["reward"].help_text = "Optional. It scores held-out examples, and replies in stages that need it."
        people = User.objects.filter(is_active=True).order_by(
            Case(When(role=Role.EXPERT, then=0), default=1), "username"
        )
        self.fields["experts"] = forms.MultipleChoiceField(
            label="Experts",
            choices=[(one.username, str(one) if one.role == Role.EXPERT else f"{one} ({one.role})") for one in people],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    @classmethod
    def showing(
        cls, spec: PipelineSpec, datasets: Versions, rewards: Versions, name: str = "", amended: Pipeline | None = None
    ) -> "PipelineForm":
        """A version that is None is left for the user to choose."""
        given: dict[str, dict[str, Any]] = {
            "data": {wire: version and version.pk for wire, version in datasets.items()},
            "reward": {wire: version and version.pk for wire, version in rewards.items()},
            "model": dict(spec.models),
        }
        main = {"name": name, "dataset": given["data"].pop(START, None), "reward": given["reward"].pop(START, None)}
        form = cls(None, amended, spec.model_dump(mode="json", exclude={"stages"}) | main)
        stage_names = {stage.name for stage in spec.stages}
        for product, named in given.items():
            wired = (wire for stage in spec.stages if product in stage.reads for wire in _wired(stage, product))
            wanted = {wire: None for wire in wired if wire != START and wire not in stage_names}
            for wire, value in (named | {wire: named.get(wire) for wire in wanted}).items():
                form.inputs.append(InputForm(product, new_key(), None, fixed=bool(amended), name=wire, value=value))

        keys = [new_key() for _ in spec.stages]
        of_stages = {stage.name: token_for(key) for stage, key in zip(spec.stages, keys, strict=True)}
        tokens = {
            product: of_stages | {each.called: each.token for each in form.inputs if each.product == product}
            for product in WIRES
        }
        for stage, key in zip(spec.stages, keys, strict=True):
            wiring = {str(kind): [tokens[kind].get(wire, wire) for wire in _wired(stage, kind)] for kind in WIRES}
            form.cards.append(card_showing(stage, key, {kind: each for kind, each in wiring.items() if each}))
        return form

    @classmethod
    def submitted(cls, data: QueryDict, amended: Pipeline | None = None) -> "PipelineForm":
        form = cls(data, amended, {})
        for key in dict.fromkeys(data.getlist("inputs")):
            if (product := data.get(f"{key}-product", "")) in INPUTS:
                form.inputs.append(InputForm(product, key, data, fixed=bool(amended)))
        form.cards = [card for key in dict.fromkeys(data.getlist("stages")) if (card := card_submitted(key, data))]
        return form

    def add(self, choice: str) -> None:
        """A stage or an input, under a name that is free. Call it once the rest has been checked."""
        taken = {START, *(each.called for each in self.inputs), *(card.called for card in self.cards)}
        added: InputForm | StageForm | None
        if (product := choice.removeprefix("input:")) != choice and product in INPUTS:
            added = InputForm(product, new_key(), None)
            stem, taken = added.noun, taken | {added.noun}
            self.inputs.append(added)
        elif added := fresh_card(choice, new_key()):
            stem = added.called
            self.cards.append(added)
        else:
            return
        names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
        added["name"].initial, added.is_new = next(name for name in names if name not in taken), True

    def drawn_cards(self) -> list[StageForm]:
        draw_wires(self.cards, self.inputs, repeats=str(self["rounds"].value()).strip() not in ("", "1"))
        for card in self.cards if self.amended else ():
            card.fields["name"].widget.attrs["readonly"] = True
        return self.cards

    def inputs_and_readers(self) -> list[tuple[InputForm, list[str]]]:
        def reads(stage: Stage, given: InputForm) -> bool:
            is_wired = given.product in stage.reads and given.token in _wired(stage, given.product)
            return is_wired or (given.product == "model" and given.called in models_named(stage))

        return [(each, [card.called for card in self.cards if reads(card.sketch, each)]) for each in self.inputs]

    def model_names(self) -> list[str]:
        """What a setting that takes a model can be wired to."""
        trained = (card.called for card in self.cards if card.sketch.makes == "model")
        return [*(each.called for each in self.inputs if each.product == "model"), *trained]

    def shows_experts(self) -> bool:
        return bool(self["experts"].errors) or any(card.sketch.asks_experts for card in self.cards)

    def shared_in_sight(self) -> list[forms.BoundField]:
        return [self.shared[name] for name in _IN_SIGHT]

    def shared_folded(self) -> list[forms.BoundField]:
        return [field for field in self.shared if field.name not in _IN_SIGHT]

    def shared_changes(self) -> str:
        return self.shared.changes(self.shared_folded())

    def is_valid(self) -> bool:
        return super().is_valid() and not self.fault()

    def fault(self) -> str:
        """The first one on the page, with where it is."""
        places: list[tuple[str, Form]] = [("", self), *(("", each) for each in self.inputs), ("", self.shared)]
        for number, card in enumerate(self.cards, 1):
            places += [(f"Stage {number}, “{card.called}”. ", part) for part in card.parts()]
        return next((f"{place}{form.first_error()}" for place, form in places if form.errors), "")

    def refuse(self, refusal: Refusal) -> None:
        if isinstance(refusal, Miswired):
            self.cards[refusal.position].refuse(Refusal(refusal.fault, refusal.field))
        else:
            Form.refuse(self.shared if refusal.field in SHARED else self, refusal)

    def clean_model(self) -> str:
        return str(self.cleaned_data["model"]).strip()

    def clean(self) -> None:
        for form in (self.shared, *self.inputs, *self.cards):
            form.is_valid()
        given = self._given()
        stages = [stage for card in self.cards if (stage := self._wired_by_name(card))]
        if not 0 < len(self.cards) <= MAX_STAGES:
            self.add_error(None, f"A pipeline has {MAX_STAGES} stages at most." if self.cards else "Add a stage.")
        if self.fault():
            self.build({"stages": [Train()]})  # So that its own mistakes are marked at the same time.
            return
        experts = self.cleaned_data["experts"]
        spec = self.build({"experts": experts, "models": given["model"], "shared": self.shared.given, "stages": stages})
        if spec is None or (spec := self._with_models_checked(spec)) is None:
            return
        if (spec := self._with_judges_checked(spec)) is None:
            return
        self.spec = _as_before(spec, self.amended.spec) if self.amended else spec
        reward = self.cleaned_data["reward"]
        self.datasets = self.amended.datasets if self.amended else {START: self.cleaned_data["dataset"]} | given["data"]
        self.rewards = self.amended.rewards if self.amended else ({START: reward} if reward else {}) | given["reward"]
        asking = next((stage for stage in stages if stage.asks_experts and getattr(stage, "budget", True)), None)
        if asking and not experts and "export" not in self.data:  # A file may go to where other people work.
            self.add_error("experts", f"Choose who will label for “{asking.name}”.")
        try:
            if self.amended:
                check_amendment(self.amended, self.spec)
            else:
                check_pipeline(spec, self.datasets, self.rewards)
        except Refusal as refusal:
            self.refuse(refusal)

    def _given(self) -> dict[str, dict[str, Any]]:
        given: dict[str, dict[str, Any]] = {product: {} for product in INPUTS}
        for each in self.inputs:
            if each.called in given[each.product] and "name" not in each.errors:
                each.add_error("name", f"Another {each.noun} has this name.")
            given[each.product][each.called] = each.cleaned_data.get("value")
        return given

    def _wired_by_name(self, card: StageForm) -> Stage | None:
        if card.stage is None:
            return None
        names = {each.token: each.called for each in self.inputs} | {each.token: each.called for each in self.cards}
        wiring: dict[str, Any] = {}
        for product in card.wired:
            wires = [names.get(wire, wire) for wire in _wired(card.stage, product)]
            left = [wire for wire in wires if not wire.startswith(TOKEN)]
            if left != wires and product in card.stage.reads:
                card.add_error(product, "What it was wired to has been removed. Choose again.")
            wiring[product] = tuple(left) if product == "data" else "".join(left)
        return card.stage.model_copy(update=wiring)

    def _with_models_checked(self, spec: PipelineSpec) -> PipelineSpec | None:
        asked: list[str] = []
        before = self.amended.spec if self.amended else None
        # The command line may have launched it with folders that no page could name.
        kept = {before.model, *before.models.values(), *chain(*map(models_named, before.stages))} if before else set()

        def locate(name: str) -> str:
            asked.append(name)
            return name if name in kept else model_for_page(name)

        try:
            return spec.with_models(locate)
        except Refusal as refusal:
            form, field = self._holder_of(asked[-1])
            form.add_error(field, refusal.message if field else f"{asked[-1]}: {refusal.message}")
            return None

    def _with_judges_checked(self, spec: PipelineSpec) -> PipelineSpec | None:
        """A stage's box of TOML can name any address."""
        kept = [judge for stage in self.amended.spec.stages for judge in stage.judges()] if self.amended else []
        try:
            return spec.with_judges(lambda judge: judge if judge.is_local or judge in kept else judge_for_page(judge))
        except Refusal as refusal:
            self.add_error(None, refusal.message)
            return None

    def _holder_of(self, model: str) -> tuple[Form, str | None]:
        places: list[tuple[Form, str]] = [(self, "model"), *((each, "value") for each in self.inputs)]
        parts = [part for card in self.cards for part in card.parts()]
        places += [(part, name) for part in parts for name in part.setting_names]
        for form, name in places:
            value = form.cleaned_data.get(name)
            if value == model or (isinstance(value, dict) and model in value.values()):
                return form, name
        return self, None


def _as_before(spec: PipelineSpec, before: PipelineSpec) -> PipelineSpec:
    """The form leaves out blank settings. That must not count as a change, which would start a run afresh."""

    def meaning(stage: Stage) -> Any:
        return (
            (stage.model_dump(exclude={"settings"}), stage.run_spec(shared=spec.shared))
            if isinstance(stage, Train)
            else stage
        )

    earlier = {stage.name: stage for stage in before.stages}
    stages = [(stage, earlier.get(stage.name, stage)) for stage in spec.stages]
    return spec.model_copy(
        update={"stages": tuple(old if meaning(old) == meaning(new) else new for new, old in stages)}
    )


def _wired(stage: Stage, product: str) -> tuple[str, ...]:
    wired = getattr(stage, product, ())
    return (wired,) if wired and isinstance(wired, str) else tuple(wired)


class ImportPipelineForm(Form):
    pipeline_files = SeveralFilesField(
        label="PIPELINE.toml",
        help_text="Choose its dataset and reward files along with it, unless it was exported from here. "
        "A zip from “Export with data” works too.",
        widget=SeveralFiles(),
        validators=[within_upload_limit],
        error_messages={"required": "Choose a PIPELINE.toml."},
    )
