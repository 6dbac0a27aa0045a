"""Finds the JSON in a reply. It is stricter than Python's parser, which takes NaN and a key given twice."""

import json
from contextlib import suppress
from typing import Any, NoReturn

import regex

_MOST_NESTING = 100
_FENCE = regex.compile(r"(?is)```(?:json)?(.*)```")
_OPENING = regex.compile(r"\{\s*+[\"}]|\[\s*+[-\[\]{\"\dtfn]")
_MOST_FALSE_STARTS = 100


def without_fence(text: str) -> str:
    fenced = _FENCE.fullmatch(text.strip())
    return (fenced[1] if fenced else text).strip()


def parse_json(text: str) -> Any:
    """Raises ValueError unless the whole text is one JSON value."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    level = [value]
    for _ in range(_MOST_NESTING):
        containers = (item for item in level if isinstance(item, dict | list))
        if not (
            level := [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
        ):
            return value
    raise ValueError("it is nested too deeply")


def embedded_json(text: str) -> list[str]:
    """The different objects that stand in prose or, where there is none, the arrays. "[1]" may be only a citation."""
    found: dict[str, None] = {}
    position = false_starts = 0
    while (opening := _OPENING.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        try:
            position = json.JSONDecoder().raw_decode(text, opening.start())[1]
            found[text[opening.start() : position]] = None
        except (ValueError, RecursionError) as error:
            # What was read before the fault belongs to the broken value, so a part of it cannot pass for the answer.
            position = max(opening.start() + 1, getattr(error, "pos", len(text)))
            false_starts += 1
    return [value for value in found if value.startswith("{")] or list(found)


def embedded_values(text: str) -> list[Any]:
    """Those of `embedded_json` that parse strictly. A faulty one is the reply's mistake, and must not fail a term."""
    values = []
    for found in embedded_json(text):
        with suppress(ValueError):
            values.append(parse_json(found))
    return values


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("an object gives one key twice")
    return value


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=_with_distinct_keys, parse_constant=_no_constant)
