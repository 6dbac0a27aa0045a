"""Text that every database and file can hold, and counts in words."""

import re
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """The value with visible stand-ins for NUL, which PostgreSQL refuses, and for halves of surrogate pairs."""
    if isinstance(value, str):
        return _UNSTORABLE.sub(lambda found: "␀" if found.group() == "\x00" else "�", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
