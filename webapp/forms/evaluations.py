from contextlib import suppress
from typing import Any, cast

from django import forms
from django.db.models import Q
from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.actions.evaluations import as_in_its_run, evaluation_spec, require_blind_reward
from webapp.candidates import Candidate, candidate_for_page, candidate_of, offered_candidates
from webapp.forms.derived import DerivedForm
from webapp.forms.launch import DatasetField, RewardField
from webapp.models import DatasetVersion, RewardVersion, Run, Split
from webapp.preflight import check_launch
from workers.inference.requests import Finding
from workers.methods.objectives.assess import Assess
from workers.spec import STARTER_MODEL, RunSpec

TYPED = "typed"
ASSESS_SETTINGS = ("split", "limit", "samples", "temperature", "pass_mark", "adaptive", "lead")
RUN_SETTINGS = ("max_new_tokens", "thinking", "seed")


def run_named_in(key: str) -> Run | None:
    """Even where the key is of the model that the run began from."""
    number = key.removeprefix("run:").partition("@")[0]
    is_a_run = key.startswith("run:") and number.isdecimal() and len(number) < 10
    return Run.objects.filter(pk=number).first() if is_a_run else None


def as_trained(run: Run) -> dict[str, Any]:
    """The form's values that ask a run's model as the run did."""
    reward = run.reward_to_carry_over
    values = {"dataset": run.dataset_version_id, **({"reward": reward.pk} if reward else {})}
    return values | run.spec.model_dump(include={"max_new_tokens", "thinking"})


class EvaluationForm(DerivedForm[Assess]):
    model = forms.CharField(label="Model", widget=forms.Select, error_messages={"required": "Choose a model."})
    model_name = forms.CharField(
        label="Its name",
        help_text="A Hugging Face name or a folder.",
        max_length=500,
        required=False,
        widget=forms.TextInput({"spellcheck": "false", "autocapitalize": "off", "placeholder": STARTER_MODEL}),
    )
    with_base = forms.BooleanField(
        label="Also evaluate the model it began from",
        help_text="Both get the same examples and settings, and you are taken to their comparison.",
        required=False,
    )
    dataset = DatasetField(
        DatasetVersion.objects.none(), empty_label="Choose…", error_messages={"required": "Choose a dataset."}
    )
    reward = RewardField(
        RewardVersion.objects.none(), empty_label="Choose…", error_messages={"required": "Choose a reward."}
    )
    name = forms.CharField(label="Evaluation name", help_text="Optional.", max_length=120, required=False)

    candidate: Candidate
    base: Candidate | None
    objective: Assess
    chosen: dict[str, Any]
    findings: list[Finding]
    environment = ""  # Its title, where answers will be episodes.

    def __init__(self, data: QueryDict | None = None, **initial: Any) -> None:
        offered = offered_candidates()
        if data is None:
            initial = {"temperature": ""} | initial | _model_fields(initial.get("model", ""))
        super().__init__(Assess, ASSESS_SETTINGS, data, initial=initial)
        self.sampling = DerivedForm(RunSpec, RUN_SETTINGS, data, initial=initial)
        self.fields["model"].widget.choices = [*offered, *self._unlisted(offered), (TYPED, "Another model, by name…")]
        cast(forms.ChoiceField, self.fields["split"]).choices = reversed(Split.choices)
        self.fields["temperature"].widget.attrs["placeholder"] = "Automatic"
        self.fields["temperature"].help_text = "Automatic is 0 (greedy) for one answer, and 1 for several."
        self.fields["samples"].help_text = "4 or more give pass@k, a majority vote and a diagnosis."
        self.sampling.fields["seed"].help_text = "Fixes the samples."
        # An archived version can still be chosen where a run or an earlier evaluation used it.
        for name, versions in (("dataset", DatasetVersion.objects), ("reward", RewardVersion.objects)):
            held = str(self[name].value())
            usable = Q(**{f"{name}__archived": False}) | Q(pk=held if held.isdecimal() else None)
            cast(Any, self.fields[name]).queryset = versions.filter(usable).select_related(name)

    def _unlisted(self, offered: list[tuple[str, list[tuple[str, str]]]]) -> list[tuple[str, str]]:
        """A link may name a checkpoint of an old or archived run."""
        key = str(self["model"].value() or TYPED)
        if key == TYPED or any(key == listed for _, choices in offered for listed, _ in choices):
            return []
        with suppress(Refusal):
            return [(key, candidate_for_page(key).label)]
        return [(key, f"{key} (not available)")]

    @property
    def run(self) -> Run | None:
        return run_named_in(str(self["model"].value() or ""))

    def clean(self) -> None:
        objective = self.build({})
        spec = self.sampling.build({"model": STARTER_MODEL}) if self.sampling.is_valid() else None
        try:
            self._choose_models()
            if objective and spec and not self.errors:
                self._check(objective, spec)
        except Refusal as refusal:
            self.refuse(refusal)
        if self.sampling.errors:
            raise forms.ValidationError("Nothing was launched. Mend what is marked below.")

    def refuse(self, refusal: Refusal) -> None:
        if refusal.field in RUN_SETTINGS:
            self.sampling.refuse(refusal)
        elif refusal.field == "model" and self.cleaned_data.get("model") == TYPED:
            self.add_error("model_name", refusal.message)
        else:
            super().refuse(refusal)

    def first_error(self) -> str:
        return self.sampling.first_error() if self.sampling.errors else super().first_error()

    def _choose_models(self) -> None:
        if self.errors.keys() & {"model", "model_name"}:
            return
        key = self.cleaned_data["model_name" if self.cleaned_data["model"] == TYPED else "model"]
        if not key:
            raise Refusal(f"Name a model, such as {STARTER_MODEL}.", field="model")
        self.candidate = candidate_for_page(key)
        # The box is out of sight, but may still be ticked, for a model that no run here trained.
        is_trained = self.cleaned_data["model"] != TYPED and not key.endswith("@0")
        trained_by = self.candidate.run if self.cleaned_data["with_base"] and is_trained else None
        self.base = candidate_of(trained_by, 0) if trained_by else None

    def _check(self, objective: Assess, spec: RunSpec) -> None:
        dataset, reward = self.cleaned_data["dataset"], self.cleaned_data["reward"]
        own = {name for name in ASSESS_SETTINGS if name != "temperature" or self.cleaned_data[name]}
        self.chosen = objective.model_dump(include=own) | spec.model_dump(include=set(RUN_SETTINGS))
        self.chosen |= as_in_its_run(self.candidate, dataset)
        for candidate in filter(None, (self.base, self.candidate)):
            whole = evaluation_spec(candidate, **self.chosen)
            require_blind_reward(whole, dataset, reward)
            self.findings = check_launch(whole, dataset, reward)
        self.objective = cast(Assess, whole.objective)
        self.environment = whole.environment.title if whole.has_episodes else ""


def _model_fields(key: str) -> dict[str, Any]:
    if not key.startswith(("run:", "endpoint:")):
        return {"model": TYPED, "model_name": key}
    if key.startswith("run:") and "@" not in key:
        with suppress(Refusal):
            key = candidate_for_page(key).key
    return {"model": key}
