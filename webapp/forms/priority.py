from django import forms

from webapp.forms.base import Form
from webapp.models.runs import HIGHEST_PRIORITY

_RANGE = f"a whole number from -{HIGHEST_PRIORITY} to {HIGHEST_PRIORITY}"


class PriorityField(forms.IntegerField):
    def __init__(self) -> None:
        super().__init__(
            label="Priority",
            help_text=f"From -{HIGHEST_PRIORITY} to {HIGHEST_PRIORITY}. Higher starts sooner.",
            initial=0,
            min_value=-HIGHEST_PRIORITY,
            max_value=HIGHEST_PRIORITY,
            required=False,
            error_messages=dict.fromkeys(("invalid", "min_value", "max_value"), f"Use {_RANGE}."),
        )

    def clean(self, value: object) -> int:
        return super().clean(value) or 0


class PriorityForm(Form):
    priority = PriorityField()
