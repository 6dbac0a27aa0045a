"""How every layer says no: a message that names the cause and, where it can, a value that works."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Settings = TypeVar("Settings", bound=BaseModel)

_BOUNDS = {
    "greater_than": "more than",
    "greater_than_equal": "at least",
    "less_than": "less than",
    "less_than_equal": "at most",
}
_TYPES = {"int": "a whole number", "float": "a number", "finite": "a finite number", "bool": "true or false"}


class Refusal(Exception):
    """Input that cannot be used. The message is written for the user; `field` names the setting at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean …?' when one of the choices is close to the word, otherwise nothing."""
    close = difflib.get_close_matches(word, list(choices), n=5)
    close.sort(key=lambda choice: sorted(choice) != sorted(word))  # Swapped letters are the likeliest slip.
    return f" Did you mean “{close[0]}”?" if close else ""


def explain(error: ErrorDetails, settings: type[BaseModel]) -> str:
    """Reword one validation error of `settings` for a person."""
    kind, context = error["type"], error.get("ctx", {})
    name = str(error["loc"][0]) if len(error["loc"]) == 1 else None
    if kind == "value_error":
        return str(context["error"])
    if kind == "extra_forbidden":
        return "There is no such setting." + (suggestion(name, settings.model_fields) if name else "")
    if kind == "union_tag_invalid":
        return f"There is no kind “{context['tag']}”. Choose from {context['expected_tags']}."
    if kind == "union_tag_not_found":
        return "Say which `kind` this is."

    if kind in _BOUNDS:
        message = f"Must be {_BOUNDS[kind]} {next(iter(context.values())):,.10g}."
    elif kind.partition("_")[0] in _TYPES:
        message = f"Must be {_TYPES[kind.partition('_')[0]]}."
    elif kind in ("missing", "string_too_short"):
        message = "This is required."
    else:
        message = error["msg"].replace("Input should be", "Must be") + "."
    field = settings.model_fields.get(name or "")
    if field is not None and (field.examples or type(field.default) in (int, float)):
        message += f" Try {field.examples[0] if field.examples else field.default}."
    return message


def validated(settings: type[Settings], values: Mapping[str, Any], source: str) -> Settings:
    """Build `settings` from the values in a file, or refuse with every fault in it."""
    try:
        return settings.model_validate(values)
    except ValidationError as invalid:
        faults = [f"{_place(error)}{explain(error, settings)}" for error in invalid.errors()]
        raise Refusal(f"{source}: " + " ".join(faults)) from None


def _place(error: ErrorDetails) -> str:
    path = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    return f"{path.lstrip('.')}: " if path else ""
