"""The forms that launch diagnostics. Their settings' fields are derived from the objectives."""

from typing import Any, ClassVar, TypeVar

from django import forms
from django.db.models import Q
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.actions.diagnostics import launch_blind_spot_probe, launch_weight_geometry
from webapp.candidates import Candidate, candidate_for_page, offered_candidates
from webapp.forms.derived import DerivedForm
from webapp.forms.launch import DatasetField, RewardField
from webapp.forms.queues import whole_number
from webapp.forms.setting_fields import setting_field
from webapp.models import DatasetVersion, RewardVersion, Run, Split, User
from webapp.queries.versions import versions_on_offer
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.methods.objectives.diagnostic import Diagnostic
from workers.methods.objectives.weight_geometry import WeightGeometry
from workers.spec import STARTER_MODEL, RunSpec

Measured = TypeVar("Measured", bound=Diagnostic)


class _CandidateField(forms.CharField):
    def clean(self, value: Any) -> Candidate | None:
        key = super().clean(value)
        try:
            return candidate_for_page(key) if key else None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


def _chosen_from_runs(label: str, help_text: str, *, required: bool = True) -> _CandidateField:
    lacking = {"required": "Choose a checkpoint."}
    return _CandidateField(
        label=label, help_text=help_text, widget=forms.Select, required=required, error_messages=lacking
    )


class DiagnosticForm(DerivedForm[Measured]):
    dataset = DatasetField(DatasetVersion.objects.none(), empty_label=None)

    measures: type[Measured]
    inputs: ClassVar[tuple[str, ...]]  # The fields that say what is measured, and on what.
    of_the_run: ClassVar[tuple[str, ...]] = ()

    def __init__(self, data: QueryDict | None, linked: QueryDict) -> None:
        names = [name for name in self.measures.model_fields if name not in ("kind", "revision", *self.inputs)]
        super().__init__(self.measures, names, data, initial=linked.dict())
        self.fields["split"].choices = Split.choices[::-1]  # type: ignore[attr-defined]
        self._offer_versions("dataset", DatasetVersion)
        shown = self.initial["dataset"]
        self.initial.setdefault("split", Split.HELD_OUT if shown and shown.held_out_count else Split.TRAIN)

    def _offer_versions(self, name: str, model: Any) -> None:
        """The newest of each, and first any that a link names."""
        linked = str(self[name].value() or "")
        named = versions_on_offer(model, name, linked if len(linked) < 10 else "").first()
        offered = Q(pk__in=versions_on_offer(model, name).values("pk")) | Q(pk=named and named.pk)
        self.fields[name].queryset = model.objects.filter(offered).select_related(name)  # type: ignore[attr-defined]
        self.initial[name] = named

    def lacking(self) -> str | None:
        """What must be made before the form is of any use."""
        return next((name for name in ("dataset", "reward") if name in self.fields and not self.initial[name]), None)

    def _offer_models(self, name: str, groups: list[tuple[str, list[tuple[str, str]]]], empty: str) -> None:
        """A link may name one that is not among them."""
        key = self[name].value() or ""
        is_offered = not key or any(key == offered for _, choices in groups for offered, _ in choices)
        self.fields[name].widget.choices = [("", empty), *([] if is_offered else [(key, _label_of(key))]), *groups]

    def input_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.inputs]

    def main_fields(self) -> list[forms.BoundField]:
        return [*super().main_fields(), *(self[name] for name in self.of_the_run)]

    def clean(self) -> None:
        self.objective = self.build({})

    def launch(self, user: User) -> Run:
        raise NotImplementedError


def _label_of(key: str) -> str:
    try:
        return candidate_for_page(key).label
    except Refusal:
        return key


class BlindSpotForm(DiagnosticForm[BlindSpotProbe]):
    model = _chosen_from_runs("Model", "A run's checkpoint, or the model that it began from.", required=False)
    other_model = _CandidateField(
        label="Or another model",
        help_text=f"A Hugging Face name, such as {STARTER_MODEL}, or a folder.",
        required=False,
    )
    reward = RewardField(
        RewardVersion.objects.none(),
        empty_label=None,
        help_text="It reads only what the model adds, so it should find the right answer within free text.",
    )
    max_new_tokens = whole_number("Max new tokens", 1, 8192, "The room that the model has to correct the error.")

    measures = BlindSpotProbe
    inputs = ("model", "other_model", "dataset", "reward")
    of_the_run = ("max_new_tokens", "thinking")

    def __init__(self, data: QueryDict | None, linked: QueryDict) -> None:
        super().__init__(data, linked)
        self.initial.setdefault("max_new_tokens", 128)
        self.fields["thinking"] = setting_field(RunSpec, "thinking", None)
        self._offer_models("model", offered_candidates(endpoints=False), "Choose…")
        self._offer_versions("reward", RewardVersion)

    def clean(self) -> None:
        super().clean()
        chosen = self.cleaned_data
        chosen["model"] = chosen.get("other_model") or chosen.get("model")
        if not (chosen["model"] or self.errors.keys() & {"model", "other_model"}):
            self.add_error("model", "Choose a model, or name another.")

    def launch(self, user: User) -> Run:
        assert self.objective
        chosen = self.cleaned_data
        settings = {name: chosen[name] for name in self.of_the_run if chosen[name]}
        return launch_blind_spot_probe(
            chosen["model"], chosen["dataset"], chosen["reward"], self.objective, user, **settings
        )


class GeometryForm(DiagnosticForm[WeightGeometry]):
    first = _chosen_from_runs("First checkpoint", "The one that the other is measured against, such as SFT's.")
    second = _chosen_from_runs("Second checkpoint", "Of the same base. With LoRA, of the same seed and rank too.")

    measures = WeightGeometry
    inputs = ("first", "second", "dataset")

    def __init__(self, data: QueryDict | None, linked: QueryDict) -> None:
        super().__init__(data, linked)
        self["dataset"].help_text = "Its prompts give the hidden states, and its answers the cross-entropy."
        self.trained = [
            (run, [choice for choice in choices if not choice[0].endswith("@0")])
            for run, choices in offered_candidates(endpoints=False)
        ]
        for name in ("first", "second"):
            self._offer_models(name, self.trained, "Choose…")

    def launch(self, user: User) -> Run:
        assert self.objective
        chosen = self.cleaned_data
        return launch_weight_geometry(chosen["first"], chosen["second"], chosen["dataset"], self.objective, user)
