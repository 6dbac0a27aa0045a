"""How long a reply is."""

from typing import Literal

from rewards.types import Completion

Unit = Literal["words", "characters", "tokens"]

_BYTES_A_TOKEN = 4


def length_of(completion: Completion, unit: Unit, part: str | None = None) -> int:
    """Of the reply or a part of it, whose tokens are its share of them all. Outside a run, tokens are estimated."""
    text = completion.text if part is None else part
    if unit != "tokens":
        return len(text.split() if unit == "words" else text.strip())
    if completion.token_count is None:
        return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)
    if text == completion.text:
        return completion.token_count
    return round(completion.token_count * len(text) / len(completion.text))
