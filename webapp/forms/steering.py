from typing import Any

from django import forms
from django.db.models import Case, Q, When

from rewards.refusals import Refusal
from webapp.forms.base import Form
from webapp.forms.launch import RewardField
from webapp.models import RewardVersion, Run


class _RewardChoice(Form):
    version = RewardField(
        RewardVersion.objects.none(),
        label="Reward",
        empty_label="Choose…",
        error_messages={"required": "Choose a reward.", "invalid_choice": "Choose one of the rewards that are listed."},
    )

    def __init__(self, run: Run, data: Any = None, **initial: Any) -> None:
        """The versions of the run's own reward come first, and are offered even if it is archived."""
        super().__init__(data, initial=initial)
        if not run.is_steered:
            del self.fields["version"]
            return
        own = Q(reward=run.next_reward_version.reward_id)
        field = self.fields["version"]
        assert isinstance(field, forms.ModelChoiceField)
        first = Q(reward=run.first_reward_version.reward_id)
        offered = RewardVersion.objects.filter(own | first | Q(reward__archived=False))
        field.queryset = offered.select_related("reward").order_by(Case(When(own, then=0), default=1), "-pk")

    def refuse(self, refusal: Refusal) -> None:
        super().refuse(Refusal(refusal.message, "version" if refusal.field == "reward" else refusal.field))


class SwitchForm(_RewardChoice):
    pass


class ForkForm(_RewardChoice):
    checkpoint = forms.TypedChoiceField(
        label="Start from",
        coerce=int,
        help_text="Its weights, optimiser and place in the dataset are carried over.",
        error_messages={
            "required": "Choose a checkpoint.",
            "invalid_choice": "That checkpoint is no longer kept. Choose another.",
        },
    )
    steps = forms.IntegerField(
        label="Train until step",
        help_text="Steps go on counting from the checkpoint. Empty is the step that this run ends at.",
        required=False,
        widget=forms.TextInput({"inputmode": "numeric"}),
        error_messages={"invalid": "Must be a whole number."},
    )
    name = forms.CharField(label="Run name", help_text="Optional.", max_length=120, required=False)

    field_order = ["checkpoint", "version", "steps", "name"]

    def __init__(self, run: Run, data: Any = None, *, version: str = "", step: str = "") -> None:
        self.kept = list(run.checkpoints.reverse().values_list("step", flat=True))
        chosen = next((kept for kept in self.kept if str(kept) == step), max(self.kept, default=0))
        ending = run.last_step if chosen < run.last_step else 2 * run.last_step
        super().__init__(run, data, version=version or run.reward_to_carry_over, checkpoint=chosen, steps=ending)
        field = self.fields["checkpoint"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [(kept, f"The checkpoint at step {kept:,}") for kept in self.kept]
