"""What the terms that compare a reply with the text that it rewrites have in common."""

from typing import Any

import regex
from pydantic import Field

from rewards.overlap import UNSPACED
from rewards.templates import MissingFromExample
from rewards.types import Example

_TOKEN = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\S")


def source_setting() -> Any:
    return Field("source", title="Original's column", description="The text that is to be rewritten.", min_length=1)


def text_in(example: Example, column: str) -> str:
    if not (text := (example.column(column) or "").strip()):
        raise MissingFromExample(f"This example has no “{column}”.")
    return text


def tokens(text: str) -> list[str]:
    """Words and punctuation. In a script without spaces, each character is a word."""
    return _TOKEN.findall(text)
