"""Markdown's fenced blocks, as models write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

# The language may be in braces, as in {.python}, and have more after it, as in python title="a.py" or python:a.py.
_OPENING = re.compile(
    r"(?P<before>.*?)(?P<fence>`{3,}+|~{3,}+)[ \t]*+(\{[ \t]*\.?)?(?P<language>[\w+#.-]*+)"
    r"(?P<attributes>(?<=[\w+#])[ \t:,{}][^`~]*)?[ \t]*"
)


@dataclass
class Block:
    language: str
    lines: list[str] = field(default_factory=list)
    closed: bool = False

    @property
    def code(self) -> str:
        return "\n".join(self.lines)


def blocks_in(text: str, is_wanted: Callable[[str], object]) -> list[Block]:
    """A fence opens a block at the start of a line, or anywhere if it names a wanted language and ends the line."""
    blocks: list[Block] = []
    fence = margin = ""
    for line in text.split("\n"):
        if fence and line.rstrip().endswith(fence):
            blocks[-1].lines.append(line.rstrip().rstrip(fence[0]).removeprefix(margin))
            blocks[-1].closed, fence = True, ""
        elif fence:
            blocks[-1].lines.append(line.removeprefix(margin))
        elif len(line) < 1000 and (opening := _OPENING.fullmatch(line)):
            before = opening["before"]
            if not before.strip() or (is_wanted(opening["language"]) and not (opening["attributes"] or "").strip()):
                fence, margin = opening["fence"], "" if before.strip() else before
                blocks.append(Block(opening["language"]))
    return blocks
