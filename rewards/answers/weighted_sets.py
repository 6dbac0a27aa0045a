"""Reads a set of labels, each with a weight, from JSON or from a list in words."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

from rewards.answers.json_values import embedded_values
from rewards.names import IN_A_WORD

# A comma between digits is a decimal comma.
_BETWEEN_ITEMS = re.compile(r"[;\n|、]|,(?!\d)|(?<!\d),|\band\b")
_BULLET = re.compile(r"\A\s*(?:[-*•]|\d+[.)])\s+")
_WEIGHT = regex.compile(rf"(?<!{IN_A_WORD}|[_.])((?<![\w)])-)?(\d+(?:[.,]\d+)?|\.\d+)(?!\w)( ?%)?")
_WORD = regex.compile(r"[^\W_]+")  # Unlike `re`, this keeps vowel signs in their words.
# A whole number may be part of a label, as in “type 2 diabetes”.
_ENDS_AN_ITEM = re.compile(r"(?:[.,]\d++|\d ?%)[)*_]*+ ++(?=[*_]*+[^\W\d])")
_WEIGHT_KEYS = ("weight", "score", "probability", "intensity")


def weighted_set(value: Any) -> dict[str, float]:
    """A label with no weight has 1, and one with a weight of 0 or less is left out. A repeat counts once."""
    if isinstance(value, str):
        value = unicodedata.normalize("NFKC", value)
        value = next(iter(embedded_values(value)), value)
    return {label: weight for label, weight in _pairs(value) if label and 0 < weight < math.inf}


def _pairs(value: Any) -> Iterator[tuple[str, float]]:
    match value:
        case dict() if record := _record(value):
            yield record
        case dict():
            yield from ((_label(str(label)), _weight(weight)) for label, weight in value.items())
        case list():
            yield from (pair for item in value for pair in _pairs(item))
        case None:
            return
        case _:
            yield from (_item(item) for part in _BETWEEN_ITEMS.split(str(value)) for item in _apart(part))


def _record(value: dict[Any, Any]) -> tuple[str, float] | None:
    """An object about one label, such as {"emotion": "joy", "weight": 0.6}."""
    named = {str(key).casefold(): each for key, each in value.items()}
    weights = [named.pop(key) for key in _WEIGHT_KEYS if key in named]
    words = [each for each in named.values() if isinstance(each, str) and not _weight(each)]
    label = named.get("label", words[0] if weights and words else None)
    return None if label is None else (_label(str(label)), _weight(weights[0] if weights else 1))


def _apart(text: str) -> list[str]:
    """“joy 0.6 fear 0.4” is two items. Where the weight comes first, or a word only follows it, there is one."""
    ends = [found.end() for found in _ENDS_AN_ITEM.finditer(text)]
    items = [text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return items if all(_WEIGHT.search(item) and any(map(str.isalpha, item)) for item in items) else [text]


def _item(text: str) -> tuple[str, float]:
    text = _BULLET.sub("", text)
    *_, number = None, *_WEIGHT.finditer(text)
    label = _label(f"{text[: number.start()]} {text[number.end() :]}") if number else ""
    return (label, _weight(number[0])) if number and label else (_label(text), 1.0)


def _label(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _weight(value: Any) -> float:
    text = str(int(value) if isinstance(value, bool) else value).strip().replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return 0.0
