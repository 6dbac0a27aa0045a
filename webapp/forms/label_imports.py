"""A file of labels, and the choices about how it is read."""

from collections.abc import Mapping
from typing import Any

from django import forms

from rewards.refusals import Refusal
from webapp.actions.label_uploads import ImportLabels
from webapp.forms.base import Form
from webapp.forms.datasets import within_upload_limit
from webapp.importers.label_studio.choices import StudioChoices, guessed_fields, role_options, roles_of, unit_of
from webapp.importers.labels import MAX_BYTES, MAX_ITEMS, MAX_LABELS, LabelFile, ReadLabels
from webapp.models import LabelUpload
from webapp.queries.queue_settings import reviewable_runs

PREVIEWED_ROWS = 1_000
_ROLE = "role-"
_SINGLE_FIELDS = {"prompt", "context", "reference"}
_FIELDS = {
    "prompt": ("Prompt", "There is none"),
    "context": ("Added to the prompt", "Nothing"),
    "reply": ("Reply, or list of replies", "Choose…"),
    "second_reply": ("Second reply, if two were compared", "There is none"),
    "reference": ("Reference", "There is none"),
}


class LabelFileForm(Form):
    file = forms.FileField(
        label="Labels",
        help_text=f"Up to {MAX_BYTES // 10**6} MB unpacked, {MAX_ITEMS:,} items and {MAX_LABELS:,} labels.",
        widget=forms.FileInput({"accept": ".jsonl,.ndjson,.json,.csv,.tsv,.xlsx,.gz"}),
        validators=[within_upload_limit],
        error_messages={"required": "Choose a file that Gradeloop or Label Studio exported."},
    )


class LabelChoicesForm(Form):
    """Always bound: to what was sent, with guesses for the rest. Validating it reads the preview."""

    name = forms.CharField(label="Queue name", max_length=120, required=False)
    run = forms.ModelChoiceField(
        reviewable_runs().filter(archived=False),
        label="Attach to a run",
        required=False,
        empty_label="None",
        help_text="So that these labels can improve its reward. They never enter its audit.",
    )
    skip_bad_rows = forms.BooleanField(label="Leave out rows that cannot be read", required=False)

    def __init__(self, upload: LabelUpload, sent: Mapping[str, Any]) -> None:
        super().__init__(dict(sent))
        self.upload, self.file = upload, LabelFile(upload.source, PREVIEWED_ROWS)
        self.preview: ReadLabels | None = None
        self._studio = StudioChoices()
        self._guesses: dict[str, Any] = {}
        self._mapping: list[str] = []
        if self.file.is_label_studio:
            self._add_studio_fields()
        else:
            self.fields["name"].widget.attrs["placeholder"] = "As in the file"
        self.data = {**sent, **self._guesses}

    @property
    def mapping_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self._mapping]

    def _add_studio_fields(self) -> None:
        survey, sent = self.file.survey, self.data
        if "reply" in sent:
            replies = tuple(sent[name] for name in ("reply", "second_reply") if sent.get(name))
            chosen = StudioChoices(replies=replies, **{name: sent.get(name, "") for name in _SINGLE_FIELDS})
        else:
            chosen = guessed_fields(survey)
            self._guesses = dict(zip(("reply", "second_reply"), chosen.replies, strict=False))
            self._guesses |= chosen.model_dump(include=_SINGLE_FIELDS) | {"name": "Label Studio labels"}
        for name, (label, empty) in _FIELDS.items():
            self._add(name, _select(label, {"": empty} | {each: each for each in survey.fields}))

        # Roles that were chosen for one reply do not suit two, and are guessed afresh.
        unit = self._guesses["unit"] = unit_of(survey, chosen)
        names = {f"{_ROLE}{number}": name for number, name in enumerate(survey.controls)}
        roles = {name: sent[field] for field, name in names.items() if field in sent and sent.get("unit") == unit}
        roles = roles_of(survey, chosen.model_copy(update={"roles": roles}))
        self._studio = chosen.model_copy(update={"roles": roles})
        self.fields["unit"] = forms.CharField(widget=forms.HiddenInput)
        for field, name in names.items():
            control = survey.controls[name]
            self._add(field, _select(f"{name} ({control.type})", role_options(control, unit)))
            self._guesses[field] = roles[name]
        if "rating" in roles.values():
            hint = "The file does not say. Empty is 5, or 10 if a rating is higher."
            top = forms.IntegerField(label="Highest rating", min_value=2, max_value=10, required=False, help_text=hint)
            self._add("rating_top", top)
        self._add("blind", forms.BooleanField(label="Annotators saw no scores or others' labels", required=False))

    def _add(self, name: str, field: forms.Field) -> None:
        self.fields[name] = field
        self._mapping.append(name)

    def clean(self) -> None:
        given = {"rating_top": self.cleaned_data.get("rating_top") or 0, "blind": bool(self.cleaned_data.get("blind"))}
        self._studio = self._studio.model_copy(update=given)
        try:
            self.preview = self.file.read(self._studio)
        except Refusal as refusal:
            self.add_error(None, refusal.message)

    def request(self) -> ImportLabels:
        values = self.cleaned_data
        return ImportLabels(
            upload=self.upload.pk,
            name=values["name"],
            run=values["run"] and values["run"].pk,
            studio=self._studio,
            skip_bad_rows=values["skip_bad_rows"],
        )


def _select(label: str, options: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=list(options.items()), required=False)
