"""Reads the criteria out of what a rubric writer wrote."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from rewards.answers.json_values import without_fence
from rewards.criteria import Criterion
from rewards.judges.prompting import defused
from rewards.types import Completion

MOST_POINTS = 10
_LONGEST = 500
_NUMBER = r"[+-]?\d{1,4}(?:\.\d{1,4})?"
_BULLET = re.compile(r"(?:[-*•]\s|\[?\d{1,3}[.)\]]\.?(?!\d))\s*")
_MARKUP = re.compile(r"\*\*|`|\A\s*#{1,6} ")
_TABLE_ROW = re.compile(rf"\|(?: ?\d{{1,3}}\.? ?\|)?([^|]+)\| ?({_NUMBER}) ?\|")
_POINTS = re.compile(
    rf"[\[(]?(?:\b(?:points?|pts) ?[:=] ?(?P<after>{_NUMBER})|(?<![\w.])(?P<before>{_NUMBER}) ?(?:points?|pts)\b"
    rf"(?=[\]):]|\.?$))[\])]?|[\[(](?P<signed>[+-]\d{{1,2}})[\])]",
    re.IGNORECASE,
)


def criteria_in(written: Completion, most: int) -> tuple[Criterion, ...]:
    """The first that are distinct. Empty where there is nothing to mark a reply by."""
    text = unicodedata.normalize("NFKC", written.answer).replace("−", "-")
    distinct: dict[str, Criterion] = {}
    for words, points in _in_json(text) or _in_lines(text, written.truncated):
        words = defused(" ".join(words.encode(errors="replace").decode().split()).strip(" ,:;-–—"))[:_LONGEST]
        if points and any(map(str.isalpha, words)):
            points = min(max(points, -MOST_POINTS), MOST_POINTS)
            distinct.setdefault(words.casefold().rstrip("."), Criterion(text=words, points=points))
    return tuple(distinct.values())[:most]


def as_text(criteria: Sequence[Criterion]) -> str:
    """In the form that a writer is asked for."""
    lines = (f"{number}. {each.text} [points: {each.points:g}]" for number, each in enumerate(criteria, start=1))
    return "\n".join(lines)


def _in_json(text: str) -> list[tuple[str, float]]:
    try:
        listed: Any = json.loads(text[text.index("[") : text.rindex("]") + 1])
    except (ValueError, RecursionError):
        return []
    if without_fence(text).startswith("["):  # Anywhere else, a list of texts may be part of a criterion.
        listed = [{"text": entry} if isinstance(entry, str) else entry for entry in listed]
    entries = ({key.casefold(): value for key, value in one.items()} for one in listed if isinstance(one, dict))
    pairs = (
        (one.get("text") or one.get("criterion") or one.get("description"), one.get("points", one.get("weight")))
        for one in entries
    )
    return [
        (words, float(str(points)) if re.fullmatch(_NUMBER, str(points)) else 1.0)
        for words, points in pairs
        if isinstance(words, str)
    ]


def _in_lines(text: str, truncated: bool) -> Iterator[tuple[str, float]]:
    """A criterion is an item of a list, or a line with points. Its points may follow on a line of their own."""
    waiting = ""  # An item whose points have not come.
    lines = [" ".join(_MARKUP.sub("", line).split())[: 2 * _LONGEST] for line in text.split("\n")]
    for line in lines:
        if row := _TABLE_ROW.fullmatch(line):
            line = f"{row[1]} [points: {row[2]}]"
        bullet = _BULLET.match(line)
        line = line[bullet.end() :] if bullet else line
        found = _POINTS.search(line)
        words = f"{line[: found.start()]} {line[found.end() :].lstrip('.')}" if found else line
        points = float(found["after"] or found["before"] or found["signed"]) if found else None
        if points is not None and not any(map(str.isalpha, words)):
            yield waiting, points
            waiting = ""
        elif bullet or points is not None:
            yield waiting, 1.0
            waiting = "" if points is not None or line.endswith(":") else words
            if points is not None:
                yield words, points
    if not (truncated and lines[-1].endswith(waiting)):  # It may have been cut off halfway.
        yield waiting, 1.0
