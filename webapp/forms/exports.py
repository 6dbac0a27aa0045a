from typing import Any

from django import forms

from webapp.forms.base import Form
from webapp.models import ExportForm, Run
from webapp.queries.checkpoints import Kept
from webapp.queries.exports import forms_offered
from webapp.templatetags.display import amount, score

_DESCRIPTIONS = {
    ExportForm.ADAPTER: "Adapter: small, and needs its base model",
    ExportForm.MERGED: "Whole model: merged safetensors that stand alone",
}


class NewExportForm(Form):
    step = forms.TypedChoiceField(
        label="Checkpoint", coerce=int, error_messages={"invalid_choice": "That checkpoint is no longer kept."}
    )
    form = forms.ChoiceField(label="Export as")

    def __init__(self, run: Run, checkpoints: list[Kept], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        offered = forms_offered(run)
        steps, kinds = self.fields["step"], self.fields["form"]
        assert isinstance(steps, forms.ChoiceField)
        assert isinstance(kinds, forms.ChoiceField)
        steps.choices = [(kept.step, _label(kept)) for kept in checkpoints]
        kinds.choices = [(form, _DESCRIPTIONS[form] if len(offered) > 1 else form.label) for form in offered]


class PushForm(Form):
    repository = forms.CharField(
        label="Repository", max_length=300, widget=forms.TextInput({"placeholder": "my-team/my-model"})
    )
    public = forms.BooleanField(
        label="Make it public",
        required=False,
        help_text="Anyone could then take the weights, and read the model card and the evidence report.",
    )
    overwrite = forms.BooleanField(label="Replace the model in it, if the repository has files", required=False)


def _label(kept: Kept) -> str:
    parts = [f"Step {kept.step:,}"]
    if kept.score is not None:
        parts.append(f"held-out {score(kept.score)}")
    elif kept.loss is not None:
        parts.append(f"held-out loss {amount(kept.loss)}")
    return " · ".join(parts + [reason.lower() for reason in kept.reasons if reason in ("Final", "Latest", "Best")])
