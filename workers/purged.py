"""What stands in for a purged example. Other examples keep their positions, by which rollouts name them."""

import random
from collections.abc import Sequence
from pathlib import Path

from rewards.types import Example, Message
from workers.examples import encode_example

_OPENING = "[Purged by an admin: "


def stand_in(split: str, position: int) -> Example:
    """Each is different, or they would count as duplicates."""
    return _asking(f"{_OPENING}{'training' if split == 'train' else 'held-out'} example {position + 1}]")


def is_purged(example: Example) -> bool:
    return bool(example.prompt) and example.prompt[0].content.startswith(_OPENING)


def sample_of(examples: Sequence[Example], count: int) -> list[Example]:
    """At most that many, the same each time, and none a stand-in."""
    positions = random.Random(0).sample(range(len(examples)), min(len(examples), count))
    return [example for at in positions if not is_purged(example := examples[at])]


def purged_positions(path: Path) -> set[int]:
    """Without parsing the file."""
    start = encode_example(_asking(_OPENING)).partition(_OPENING.encode())[0] + _OPENING.encode()
    with path.open("rb") as lines:
        return {position for position, line in enumerate(lines) if line.startswith(start)}


def _asking(text: str) -> Example:
    return Example(prompt=(Message(role="user", content=text),))
