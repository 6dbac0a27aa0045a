"""The form field for one setting of a pydantic class, chosen by its type."""

import json
from typing import Any, Literal, get_args, get_origin

from django import forms
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from rewards.registry import CODE, FITTED, LOCAL_MODEL, LONG_TEXT, TERM, marked
from rewards.rubric import Rubric
from webapp.forms.fitted import FittedField
from webapp.forms.judges import JudgeField
from webapp.model_names import model_for_page
from webapp.models import RubricVersion

_PLAIN = {"spellcheck": "false", "autocapitalize": "off"}
_MOST_ROWS, _NARROW = 12, 24
_CHOICE_LABELS = {
    **{"lora": "LoRA", "vllm": "vLLM", "bfloat16": "bfloat16", "float32": "float32", "coact": "CoAct"},
    **{"fsdp": "FSDP", "nf4": "nf4"},
    **{"tensorboard": "TensorBoard", "wandb": "Weights & Biases", "mlflow": "MLflow"},
    **{"healthbench": "HealthBench", "rar_explicit": "RaR explicit", "rar_implicit": "RaR implicit"},
    **{"variance_hybrid": "Variance-aware hybrid", "variance_complexity": "Variance-aware complexity"},
    **{"bleu": "BLEU", "gleu": "GLEU", "meteor": "METEOR", "rouge_l": "ROUGE-L"},
    **{f"rouge_{order}": f"ROUGE-{order}" for order in range(1, 6)},
    **{"javascript": "JavaScript", "cpp": "C++", "auc": "AUC", "ndcg": "NDCG"},
    **{"token_f1": "Word overlap (F1)", "math_answer": "Maths answer", "numeric": "Number"},
    **{"self_supervised": "Self-supervised"},
    **{"binary_tv": "Binary TV", "binary_kl": "Binary KL", "top_k_tv": "Top-K TV", "top_k_kl": "Top-K KL"},
    **{"eq": "Equals", "ne": "Differs from", "like": "Contains", "ilike": "Contains, in any case"},
}


def setting_field(settings: type[BaseModel], name: str, shown: Any) -> forms.Field:
    """`shown` is the value that the field will hold, whether typed or stored."""
    info = settings.model_fields[name]
    starter = info.examples[0] if info.examples and marked(info, CODE) else None
    default = starter if info.is_required() else info.get_default(call_default_factory=True)
    options: dict[str, Any] = {
        "label": info.title or name.replace("_", " ").capitalize(),
        "help_text": info.description or "",
        "initial": to_jsonable_python(default),
        "required": False,
    }
    if marked(info, FITTED):
        return FittedField(info, **options)
    arguments = get_args(info.annotation)
    kinds = set(arguments) - {type(None)} if type(None) in arguments else {info.annotation}
    if get_origin(info.annotation) is Literal and all(isinstance(value, str) for value in arguments):
        labels = (_CHOICE_LABELS.get(value, value.replace("_", " ").capitalize()) for value in arguments)
        return forms.ChoiceField(choices=list(zip(arguments, labels, strict=True)), **options)
    if kinds == {bool}:
        return forms.BooleanField(**options)
    if kinds <= {int, float}:
        return _NumberField(widget=forms.TextInput(_PLAIN), **options)
    if kinds == {Judge}:
        return JudgeField(must_write="entailment" not in getattr(settings, "judge_kinds", ["entailment"]), **options)
    if kinds == {Rubric}:
        return _RubricField(shown, **options)
    if marked(info, LOCAL_MODEL):
        return _ModelField(widget=forms.TextInput(_PLAIN), **options)
    if kinds == {str}:
        return TextField(widget=_text_widget(info, shown), strip=False, **options)
    if kinds == {tuple[str, ...]}:
        options["help_text"] = f"{options['help_text']} One to a line.".strip()
        size = _size_for(shown or default, is_long=marked(info, LONG_TEXT))
        return _LinesField(widget=forms.Textarea(_PLAIN | size), **options)
    options["help_text"] = f"{options['help_text']} Written as JSON.".strip()
    return _JsonField(widget=forms.Textarea(_PLAIN | {"rows": "4", "class": "code wide"}), **options)


def _size_for(value: Any, *, is_long: bool) -> dict[str, str]:
    """A list that is cut off at a line's end looks complete, so the box grows with it."""
    lines = value.splitlines() if isinstance(value, str) else list(value or ())
    rows = {"rows": str(min(max(len(lines), 5 if is_long else 2), _MOST_ROWS))}
    return rows | {"class": "wide"} if is_long or any(len(line) > _NARROW for line in lines) else rows


def _text_widget(info: FieldInfo, shown: Any) -> forms.Widget:
    if marked(info, TERM):
        return forms.TextInput(_PLAIN | {"list": "terms-above", "autocomplete": "off"})
    if marked(info, CODE):
        return forms.Textarea(_PLAIN | {"rows": "9", "class": "code wide", "wrap": "off"})
    if marked(info, LONG_TEXT):
        return forms.Textarea({"rows": str(min(max(len(str(shown).splitlines()), 3), _MOST_ROWS)), "class": "wide"})
    return forms.Textarea(_PLAIN | {"rows": "3"}) if "\n" in str(shown) else forms.TextInput(_PLAIN)


class TextField(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


class _NumberField(forms.CharField):
    """Plain text, so that 3e-4 can be typed and a mistake reaches the server to be explained."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, float):
            return value
        if 0 < abs(value) < 0.01:
            mantissa, exponent = f"{value:.12e}".split("e")
            return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
        return repr(value).removesuffix(".0")


class _LinesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class _JsonField(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        if value in self.empty_values:
            return ""
        if isinstance(value, str):
            return super().prepare_value(value)
        if not isinstance(value, list):
            return json.dumps(value, indent=2, ensure_ascii=False)
        between = ",\n " if isinstance(value[0], dict) else ", "  # The box is only a few lines high.
        return f"[{between.join(json.dumps(item, ensure_ascii=False) for item in value)}]"


class _ModelField(forms.CharField):
    def clean(self, value: Any) -> str:
        name = super().clean(value)
        try:
            return name and model_for_page(name)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


class _RubricField(forms.Field):
    """Offers the stored versions. A rubric that came in a file is carried whole, as the value of its own choice."""

    widget = forms.Select

    def __init__(self, shown: Any, **options: Any) -> None:
        super().__init__(**options)
        chosen = self.prepare_value(shown)
        versions = RubricVersion.objects.select_related("rubric").defer("definition")
        offered = [(one.pk, str(one)) for one in versions if not one.rubric.archived or str(one.pk) == chosen]
        kept = [(chosen, "The criteria that it came with")] if chosen.startswith("{") else []
        self.widget.choices = [("", "None: only each example's own criteria"), *kept, *offered]

    def prepare_value(self, value: Any) -> str:
        if not isinstance(value, dict):
            return str(value or "")
        same = RubricVersion.objects.filter(digest=RubricVersion.digest_of(Rubric.model_validate(value)))
        stored = next((one for one in same if str(one) == value.get("name")), same.first())
        return str(stored.pk) if stored else json.dumps(value)

    def to_python(self, value: Any) -> Any:
        if not value or value.startswith("{"):
            return forms.JSONField().to_python(value)
        return forms.ModelChoiceField(RubricVersion.objects.all()).clean(value).spec
