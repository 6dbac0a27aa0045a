"""Settings that are laid over others, as a stage's are over its recipe's. One that is left blank inherits."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from pydantic import BaseModel

from rewards.registry import LOCAL_MODEL, marked
from webapp.forms.derived import DerivedForm
from webapp.forms.setting_fields import TextField

BLANK: tuple[Any, ...] = (None, "", [], {})


def let_models_be_wired(form: DerivedForm[Any], hint: str = "") -> None:
    """Such a setting may name a stage, so only the whole pipeline can tell whether it names a model."""
    attributes = {"spellcheck": "false", "autocapitalize": "off", "list": "model-names", "data-names-model": True}
    for name in form.setting_names:
        if marked(form.settings.model_fields[name], LOCAL_MODEL):
            field = form.fields[name]
            form.fields[name] = TextField(
                label=field.label,
                help_text=f"{field.help_text} {hint}".strip(),
                initial=field.initial,
                required=False,
                widget=forms.TextInput(attributes),
            )


class OverridesForm(DerivedForm[Any]):
    """`given` holds the settings that were filled in, once it is valid."""

    def __init__(
        self, settings: type[BaseModel], names: Iterable[str], base: Mapping[str, Any], data: Any, **options: Any
    ) -> None:
        super().__init__(settings, names, data, **options)
        self.base = base
        self.inherited = settings.model_validate(base).model_dump(mode="json")
        self.given: dict[str, Any] = {}
        let_models_be_wired(self, "Or the name of an earlier stage, or of another model above.")
        self.initial = {name: _as_choice(value) for name, value in self.initial.items()}
        for name in self.setting_names:
            self.fields[name] = _inheriting(self.fields[name], self.inherited[name])

    def clean(self) -> None:
        names = {name for name in self.setting_names if self._is_given(name)}
        if built := self.build({name: value for name, value in self.base.items() if name not in names}):
            self.given = built.model_dump(mode="json", include=names)

    def shows_advanced(self) -> bool:
        return any(field.errors or self._differs(field) for field in self.advanced_fields())

    def changes(self, fields: Iterable[forms.BoundField]) -> str:
        """Those that differ from what they would inherit, for the heading that they are folded under."""
        changed = (field for field in fields if self._differs(field))
        return " · ".join(
            f"{field.label}: {dict(getattr(field.field, 'choices', ())).get(field.value(), field.value())}"
            for field in changed
        )

    def _differs(self, field: forms.BoundField) -> bool:
        inherited = field.field.prepare_value(_as_choice(self.inherited[field.name]))
        return field.value() not in BLANK and str(field.value()) != str(inherited)

    def _is_given(self, name: str) -> bool:
        return self.cleaned_data.get(name) not in BLANK


def _as_choice(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _inheriting(field: forms.Field, inherited: Any) -> forms.Field:
    if isinstance(field, forms.BooleanField):  # A box has no way to be blank.
        choices = [("true", "Yes"), ("false", "No")]
        field = forms.ChoiceField(label=field.label, help_text=field.help_text, choices=choices, required=False)
    if isinstance(field, forms.ChoiceField):
        labels: dict[str, Any] = dict(field.widget.choices)
        field.choices = [("", f"Default: {labels[_as_choice(inherited)]}"), *labels.items()]
    elif inherited not in BLANK:
        field.widget.attrs["placeholder"] = str(field.prepare_value(inherited))
    if isinstance(field, forms.JSONField):
        field.widget.attrs |= {"rows": "2", "data-names-models": True}
    field.initial = None
    return field
