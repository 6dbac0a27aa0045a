"""The steps that a run's charts are zoomed in on."""

from typing import Any

from django import forms

from webapp.models import Run

_MOST_STEPS = 2**31 - 1


class ZoomForm(forms.Form):
    first = forms.IntegerField(min_value=0, max_value=_MOST_STEPS, required=False)
    last = forms.IntegerField(min_value=0, max_value=_MOST_STEPS, required=False)

    def clean(self) -> dict[str, Any]:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first is not None and last is not None and last < first:
            self.add_error("last", "The last step comes before the first.")
        return self.cleaned_data

    def steps(self, run: Run) -> tuple[int, int]:
        last = self.cleaned_data["last"]
        return self.cleaned_data["first"] or 0, run.step if last is None else last
