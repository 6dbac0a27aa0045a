"""Finds the part of a reply that has a name, such as its “Emotions”."""

import json
import re
from itertools import takewhile

from rewards.answers.json_values import embedded_values

_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
# A line of a list has a bullet, or is a label with a number.
_LISTED = re.compile(_BULLET.pattern + r"|[\s*_]*+\w++(?: [^\W\d]++)?[\s*_:=(–-]++\.?\d[\d.,]*+[\s%),;.*_]*+\Z")
# Before a number, it is a label such as “Joy: 0.6”.
_NEXT_HEADING = re.compile(r"(?<=[^\s|])[ |]++[*_]{0,2}[A-Z]\w*+[*_]{0,2}:(?![\s*_]*+\.?\d)")


def named_part(text: str, name: str, *, to_the_end: bool = False) -> str | None:
    """From a tag, a JSON key, or a heading. A heading's part is the rest of its line, or else the list below it."""
    spelt = f"{re.escape(name.strip().removesuffix('s'))}s?"  # A reply with one emotion may say “Emotion”.
    if opening := re.search(rf"(?i)<{spelt}>", text):
        return re.split(rf"(?i)</{spelt}>", text[opening.end() :], maxsplit=1)[0].strip()
    for found in embedded_values(text):
        for key, value in found.items() if isinstance(found, dict) else ():
            if key.casefold() == name.strip().casefold():
                return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    alone = rf"^(?:#{{1,6}} [*_]{{0,2}}|[*_]{{2}}){spelt}[*_ \r]{{0,4}}$"
    heading = re.search(rf"(?im)(?<![^\W_]){spelt}[*_ ]{{0,4}}[:：][*_]{{0,3}}|{alone}", text)
    if heading is None:
        return None
    rest = text[heading.end() :].strip()
    if to_the_end or not rest:
        return rest
    lines = [line for line in rest.splitlines() if line.strip()]
    is_below = text[heading.end() :].lstrip(" \t\r").startswith("\n")
    items = list(takewhile(_LISTED.match, lines)) if is_below or _BULLET.match(lines[0]) else []
    return "\n".join(items) or _NEXT_HEADING.split(lines[0], maxsplit=1)[0]
