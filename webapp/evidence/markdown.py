"""Writing Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from rewards.log_lines import printable

# Those with a meaning in CommonMark, GitHub's tables and the Hub's formulas, and what starts a bare link.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=.)])(?=\s|[-=]|$)")


def plain(text: object) -> str:
    one_line = _MARKUP.sub(r"\\\g<0>", printable(" ".join(str(text).split())))
    return _STARTS_A_BLOCK.sub(r"\1\\\2", one_line)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(map(plain, headings)), ["---"] * len(headings), *(list(map(plain, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def bullets(items: Iterable[object]) -> str:
    return "\n".join(f"- {plain(item)}" for item in items)
