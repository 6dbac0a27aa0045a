"""Settings as labels and values for a person to read."""

import json
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from rewards.registry import ADVANCED, Method, marked
from rewards.rubric import Rubric
from workers.spec import SLOTS, RunSpec, settings_by_section

Labelled = list[tuple[str, str]]

_MEANINGS_OF_NOTHING = {"layers": "All", "eval_limit": "All", "audit_window": "Automatic", "kl_every": "Never"}


def method_settings(method: Method, without: Collection[str] = ()) -> Labelled:
    """Leaves out what is empty, and advanced settings that are at their defaults."""
    fields = type(method).model_fields
    return [
        (fields[name].title or name.replace("_", " ").capitalize(), _shown(value))
        for name, value in method
        if name not in ("kind", *without)
        and value not in ("", None, (), {})
        and not (marked(fields[name], ADVANCED) and value == fields[name].default)
    ]


def run_settings(spec: RunSpec) -> dict[str, Labelled]:
    """Those that make a difference to its objective."""
    fields, objective = RunSpec.model_fields, spec.objective
    sections = {"Objective": [("Kind", objective.title), *method_settings(objective)]}
    sections["Methods"] = [
        (fields[slot].title or slot, "; ".join(map(_described, spec.methods_in(slot))) or "None")
        for slot in SLOTS
        if slot not in {"objective", *objective.ignores}
    ]
    for section, names in settings_by_section().items():
        used = ((name, getattr(spec, name)) for name in names if name not in objective.ignores)
        sections[section] = [
            (fields[name].title or name, _shown(value or _MEANINGS_OF_NOTHING.get(name, value))) for name, value in used
        ]
    return {section: settings for section, settings in sections.items() if settings}


def _described(method: Method) -> str:
    settings = ", ".join(f"{label.lower()}: {value}" for label, value in method_settings(method))
    return f"{method.title} ({settings})" if settings else method.title


def _shown(value: Any) -> str:
    if value in ("", (), {}):
        return "None"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Rubric):
        return (
            f"{value.name or 'From a file'} ({len(value.criteria)} criteri{'on' if len(value.criteria) == 1 else 'a'})"
        )
    if isinstance(value, tuple):
        return ("\n" if isinstance(value[0], BaseModel) else ", ").join(map(_shown, value))
    if isinstance(value, BaseModel) and type(value).__str__ is BaseModel.__str__:
        return ": ".join(str(part) for _, part in value)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.10g}" if isinstance(value, float) else str(value)
