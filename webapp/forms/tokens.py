from django import forms

from webapp.actions.tokens import LONGEST_NAME
from webapp.forms.base import Form


class TokenForm(Form):
    name = forms.CharField(
        label="Token name",
        max_length=LONGEST_NAME,
        error_messages={"required": "Say what will use it, such as “Laptop notebook”."},
    )
    days = forms.TypedChoiceField(
        label="Expires",
        coerce=int,
        empty_value=None,
        required=False,
        initial=90,
        choices=[(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), ("", "Never")],
    )
