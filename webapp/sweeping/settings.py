"""The settings that a sweep can vary, named as in RUN.toml: `learning_rate`, `loss.clip_high`, `advantage.kind`.

A method in a list goes by its kind: `filters.KIND.setting`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from rewards.refusals import Refusal, suggestion, validated
from rewards.registry import LOCAL_MODEL, Method, marked
from workers.layers import ALL
from workers.recipes import recipes
from workers.spec import LIST_SLOTS, MAIN, OPTIMISER, SAMPLING, SLOTS, RunSpec, settings_by_section


@dataclass(frozen=True)
class Setting:
    name: str
    title: str
    section: str
    value: Any
    choices: tuple[str, ...] = ()
    is_model: bool = False


def sweepable(spec: RunSpec) -> dict[str, Setting]:
    """Those that change what it learns and hold one value. Seeds are a list of their own."""
    found = (*_run_settings(spec), *_method_settings(spec))
    return {setting.name: setting for setting in found}


def _run_settings(spec: RunSpec) -> Iterator[Setting]:
    for section in (MAIN, SAMPLING, OPTIMISER):
        for name in settings_by_section()[section]:
            if name not in {"seed", *spec.objective.ignores}:
                field = RunSpec.model_fields[name]
                choices = tuple(recipes()) if name == "recipe" else _choices(field)
                value = _as_typed(name, getattr(spec, name))
                yield Setting(name, field.title or name, section, value, choices, name == "model")


def _method_settings(spec: RunSpec) -> Iterator[Setting]:
    for slot, registry in SLOTS.items():
        section = RunSpec.model_fields[slot].title or slot
        for method in () if slot in spec.objective.ignores else spec.methods_in(slot):
            if slot not in {"objective", *LIST_SLOTS}:
                yield Setting(f"{slot}.kind", section, section, method.kind, tuple(registry.classes))
            place = f"{slot}.{method.kind}" if slot in LIST_SLOTS else slot
            for name, field in type(method).model_fields.items():
                value, is_model = getattr(method, name), marked(field, LOCAL_MODEL) and field.annotation is str
                if name != "kind" and (is_model or _choices(field) or _is_number(field)):
                    yield Setting(f"{place}.{name}", field.title or name, section, value, _choices(field), is_model)


def _choices(field: FieldInfo) -> tuple[str, ...]:
    if field.annotation is bool:
        return ("true", "false")
    return tuple(map(str, get_args(field.annotation))) if get_origin(field.annotation) is Literal else ()


def _is_number(field: FieldInfo) -> bool:
    return set(get_args(field.annotation) or [field.annotation]) <= {int, float, type(None)}


def varied(spec: RunSpec, changes: Mapping[str, Any]) -> RunSpec:
    """Values may be text, as it was typed. A recipe or a method is changed before the settings that belong to it."""
    ordered = sorted(changes, key=lambda name: (name != "recipe", not name.endswith(".kind")))
    values = spec.model_dump(mode="json")
    if changes.get("tuning", spec.tuning) != spec.tuning:
        del values["learning_rate"]  # A rate that suits LoRA would wreck a full fine-tune.
    for name in ordered:
        if name != "seed":
            _require_setting(name, spec)
        if name != "recipe" and not name.endswith(".kind"):
            _holder(values, name)[name.rpartition(".")[2]] = changes[name]
        elif changes[name] != value_of(values, name):
            rate = {} if "learning_rate" in values else {"learning_rate"}
            spec = _checked(_replaced(spec, values, name, changes[name]))
            values = spec.model_dump(mode="json", exclude=set(rate))
    return _checked(values)


def _replaced(spec: RunSpec, values: dict[str, Any], name: str, choice: Any) -> dict[str, Any]:
    if name != "recipe":
        return values | {name.removesuffix(".kind"): {"kind": choice}}
    if choice not in recipes():
        return values | {"recipe": choice}  # For the spec to refuse.
    old, new = recipes()[spec.recipe].settings, recipes()[choice].settings
    kept = {name: value for name, value in values.items() if name not in new and value != old.get(name, ...)}
    objective = SLOTS["objective"].classes[new.get("objective", values["objective"])["kind"]]
    return kept | {"recipe": choice, "objective": _shared_settings(spec.objective, objective)}


def _shared_settings(old: Method, new: type[Method]) -> dict[str, Any]:
    """Those that were set on one objective and that the other has too, such as epochs, so that the test is fair."""
    return old.model_dump(mode="json", include=set(new.model_fields) - {"kind"}, exclude_defaults=True)


def _require_setting(name: str, spec: RunSpec) -> None:
    if name not in (known := sweepable(spec)):
        raise Refusal(f"{spec.objective.title} has no setting “{name}” to sweep.{suggestion(name, known)}")


def _checked(values: dict[str, Any]) -> RunSpec:
    try:
        return validated(RunSpec, values, "")
    except Refusal as refusal:
        raise Refusal(refusal.message.removeprefix(": ")) from None


def _holder(definition: dict[str, Any], name: str) -> dict[str, Any]:
    holder: Any = definition
    for part in name.split(".")[:-1]:
        holder = holder[part] if isinstance(holder, dict) else next(one for one in holder if one["kind"] == part)
    return holder


def value_of(definition: dict[str, Any], name: str) -> Any:
    return _as_typed(name, _holder(definition, name)[name.rpartition(".")[2]])


def _as_typed(name: str, value: Any) -> Any:
    """A list of values has no room for an empty one, or for commas within one."""
    return (value.replace(", ", "+") or ALL) if name == "layers" else value


def written(value: Any) -> str:
    """As it would be typed."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, float) and 0 < abs(value) < 0.01:
        mantissa, exponent = f"{value:.9e}".split("e")
        return f"{float(mantissa):.10g}e{int(exponent)}"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
