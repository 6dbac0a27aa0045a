"""Finding runs in their list, and describing one."""

from typing import Any, cast

from django import forms
from django.http import QueryDict

from webapp.forms.base import Form
from webapp.models import Run, RunState
from webapp.queries.run_search import DEFAULT_SORT, SORTS, tags_in_use

_ORDERS = [sign + sort.removeprefix("-") for sort in SORTS for sign in ("", "-")]


class RunSearchForm(Form):
    q = forms.CharField(
        label="Search",
        max_length=200,
        required=False,
        widget=forms.SearchInput(
            {"aria-label": "Search", "placeholder": "Search names, notes, tags, models, datasets, authors or #number"}
        ),
    )
    state = forms.ChoiceField(
        choices=[("", "Any state"), *RunState.choices], required=False, widget=forms.Select({"aria-label": "State"})
    )
    tag = forms.CharField(required=False, widget=forms.Select({"aria-label": "Tag"}))
    sort = forms.ChoiceField(
        choices=[(order, order) for order in _ORDERS],
        required=False,
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": "The list has no column “%(value)s”."},
    )

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        self.is_valid()  # A part that is wrong is reported, and the others still count.
        self.text, self.state_name, self.tag_name = (self.cleaned_data.get(name, "") for name in ("q", "state", "tag"))
        self.order = self.cleaned_data.get("sort") or DEFAULT_SORT

    def tag_filter(self) -> forms.BoundField:
        tags = {*tags_in_use(archived="archived" in self.data), self.tag_name} - {""}
        cast(forms.Select, self.fields["tag"].widget).choices = [("", "Any tag"), *((tag, tag) for tag in sorted(tags))]
        return self["tag"]

    def is_filtering(self) -> bool:
        return bool(self.text or self.state_name or self.tag_name)

    def columns(self) -> dict[str, dict[str, str]]:
        """For each heading: how the list is sorted by it, if it is, and the order that its link leads to."""
        columns = {}
        for first in SORTS:
            name = first.removeprefix("-")
            direction, following = {name: ("ascending", f"-{name}"), f"-{name}": ("descending", name)}.get(
                self.order, ("", first)
            )
            columns[name] = {"name": name, "direction": direction, "following": following}
        return columns


class DescribeRunForm(Form):
    name = forms.CharField(required=False, widget=forms.TextInput({"autofocus": True}))
    tags = forms.CharField(required=False, help_text="Separated by commas, such as “baseline, long answers”.")
    notes = forms.CharField(
        required=False, help_text="What it was for, and what you found.", widget=forms.Textarea({"rows": "6"})
    )

    def __init__(self, run: Run, data: QueryDict | None = None) -> None:
        tags = ", ".join(tag.name for tag in run.tags.all())
        super().__init__(data, initial={"name": run.name, "tags": tags, "notes": run.notes})

    def clean_tags(self) -> Any:
        return self.cleaned_data["tags"].split(",")
