"""Parts of a reply that stand between tags, such as <plan>…</plan>. One that is never closed runs to the end."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator


def _bare(tag: str) -> str:
    if not re.fullmatch(r"[\w:.-]+", name := tag.strip().strip("</>")):
        raise ValueError("Give a tag's name, such as “plan”.")
    return name


def _all_bare(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_bare, tags))


Tag = Annotated[str, AfterValidator(_bare)]
Tags = Annotated[tuple[str, ...], AfterValidator(_all_bare)]


def _pattern(tags: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"<({'|'.join(map(re.escape, tags))})>(.*?)(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)


def sections_in(text: str, tag: str) -> list[str]:
    return [found[2] for found in _pattern([tag]).finditer(text)]


def without_sections(text: str, tags: Sequence[str]) -> str:
    return _pattern(tags).sub("", text).strip() if tags else text
