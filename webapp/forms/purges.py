from typing import Any

from django import forms

from webapp.forms.base import Form
from webapp.models import Purge


class ConfirmPurgeForm(Form):
    words = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}), required=False)

    def __init__(self, data: Any, purge: Purge) -> None:
        super().__init__(data)
        what = "everything" if purge.position is None else f"example {purge.position + 1}"
        self._expected = f"purge {what} for good"
        self.fields["words"].label = f"Type “{self._expected}” to confirm"

    def clean_words(self) -> str:
        if self.cleaned_data["words"].casefold().split() != self._expected.split():
            raise forms.ValidationError(f"Nothing was purged. The words are “{self._expected}”.")
        return self._expected
