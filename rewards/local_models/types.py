from collections.abc import Sequence
from typing import NamedTuple

Conversation = Sequence[dict[str, str]]


class Output(NamedTuple):
    """What a model made of one input: numbers, text, or the reason that it could give neither."""

    values: tuple[float, ...] = ()
    text: str = ""
    failure: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    unfinished: str | None = None  # The last line of a text that was cut off, kept apart from it.
