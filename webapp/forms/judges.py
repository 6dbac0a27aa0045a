"""The field in which a researcher picks a judge."""

import json
from typing import Any

from django import forms
from django.forms.renderers import get_default_renderer
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from rewards.judges.spec import ENDPOINT_SETTINGS, ENTAILMENT_MODEL, Judge
from rewards.refusals import Refusal, validated
from webapp.models import JudgeEndpoint
from webapp.queries.judges import judge_for_page

_ENDPOINT = "endpoint:"
_UNREGISTERED = "unregistered"
_LOCAL = {"entailment": "Local entailment model", "chat": "Local chat model"}
_CHOSEN = {"kind", "name", "model"}
_USUAL_TOKENS = Judge().max_tokens
_LAYOUT = '<div class="row judge">{}{}{}<label class="hint">It may write {} tokens, reasoning included.</label></div>'


class _JudgeWidget(forms.MultiWidget):
    """Which judge, its model and length limit if those are not the usual ones, and its other settings, unseen."""

    use_fieldset = False

    def __init__(self, local_kinds: list[str]) -> None:
        model = {"placeholder": "Model (optional)", "aria-label": "Model name", "spellcheck": "false"}
        tokens = {"placeholder": _USUAL_TOKENS, "min": 1}
        super().__init__(
            {
                "": forms.Select(),
                "model": forms.TextInput(model),
                "settings": forms.HiddenInput(),
                "max_tokens": forms.NumberInput(tokens),
            }
        )
        self._local_kinds = local_kinds

    def decompress(self, value: Any) -> list[str]:
        if not value:
            return ["", "", "", ""]
        judge = Judge.model_validate(value)
        return [*self._choice_and_settings(judge), "" if judge.max_tokens == _USUAL_TOKENS else str(judge.max_tokens)]

    def _choice_and_settings(self, judge: Judge) -> list[str]:
        settings = judge.model_dump_json(exclude={*ENDPOINT_SETTINGS, *({"name"} if judge.is_local else _CHOSEN)})
        if judge.is_local:
            # Left empty, the usual model does not follow the researcher to another judge.
            return [judge.kind, "" if judge.model == ENTAILMENT_MODEL else judge.model, settings]
        try:
            judge = judge_for_page(judge)
        except Refusal:
            return [_UNREGISTERED if judge.name or judge.url or judge.model else "", judge.model, settings]
        is_usual = JudgeEndpoint.objects.filter(name=judge.name, model=judge.model).exists()
        return [_ENDPOINT + judge.name, "" if is_usual else judge.model, settings]

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        parts = value if isinstance(value, list) else self.decompress(value)
        self.widgets[0].choices = self._choices(parts[0] or "")  # type: ignore[attr-defined]
        render = (renderer or get_default_renderer()).render
        shown = self.get_context(name, parts, attrs)["widget"]["subwidgets"]
        return format_html(_LAYOUT, *(mark_safe(render(part["template_name"], {"widget": part})) for part in shown))

    def id_for_label(self, id_: str) -> str:
        return f"{id_}_0"

    def _choices(self, chosen: str) -> list[tuple[str, str]]:
        endpoints = JudgeEndpoint.objects.filter(archived=False)
        choices = [(_ENDPOINT + endpoint.name, f"{endpoint.name} ({endpoint.model})") for endpoint in endpoints]
        choices += [(kind, _LOCAL[kind]) for kind in self._local_kinds]
        if chosen not in dict(choices):  # Or the browser would pick the first, and change the judge unasked.
            choices.insert(0, (chosen, "Choose a judge: this one is not registered" if chosen else "Choose a judge"))
        return choices


class JudgeField(forms.Field):
    """Starts from a dumped `Judge`, and cleans to one that a page may store. Left unchosen, it cleans to None."""

    default_error_messages = {"required": "Choose a judge."}

    def __init__(self, *, must_write: bool = False, **options: Any) -> None:
        """`must_write` leaves out the entailment model, which can only say how likely a statement is."""
        super().__init__(widget=_JudgeWidget(["chat"] if must_write else list(_LOCAL)), **options)

    def to_python(self, value: Any) -> Judge | None:
        parts = [*(value or ()), None, None, None, None]
        (choice, model, settings), tokens = (part or "" for part in parts[:3]), parts[3]
        if not choice:
            return None
        if choice == _UNREGISTERED:
            raise forms.ValidationError("This judge is not registered. Choose another, or ask an admin to add it.")
        kind, _, name = choice.partition(":")
        try:
            unseen = {**json.loads(settings or "{}")}
            if tokens is not None and tokens.strip() != str(unseen.get("max_tokens")):
                unseen["max_tokens"] = tokens.strip() or _USUAL_TOKENS
            elif unseen.get("kind") == "chat" and (kind, model.strip()) != ("chat", unseen.get("model")):
                # A limit that was set for one local model, as in the examples, would cut off another judge's answers.
                unseen.pop("max_tokens", None)
            values = {**unseen, "kind": kind, "name": name, "model": model.strip()}
            return judge_for_page(validated(Judge, values, "The judge"))
        except (ValueError, TypeError):
            raise forms.ValidationError("The judge's settings cannot be read. Reload the page.") from None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None
