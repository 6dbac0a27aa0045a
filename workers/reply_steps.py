"""Places at which a reply can be cut, in its own tokens."""

from bisect import bisect_left
from typing import Literal

import regex

from workers.types import OpenPolicy, Turn

Break = Literal["lines", "sentences", "anywhere"]

_BREAKS = {"lines": regex.compile(r"\n+"), "sentences": regex.compile(r"\n+|[.!?](?=\s)|[。！？]")}


def cuts_in(turn: Turn, policy: OpenPolicy, at: Break, least_tokens: int = 1) -> list[int]:
    """How many tokens come before each. Some text follows every one."""
    ends, length = policy.token_ends(turn.token_ids), len(turn.text.rstrip())
    places = ends if at == "anywhere" else [found.end() for found in _BREAKS[at].finditer(turn.text)]
    cuts = [0]
    for count in (bisect_left(ends, place) + 1 for place in places if place):
        if count - cuts[-1] >= least_tokens and count < len(ends) and ends[count - 1] < length:
            cuts.append(count)
    return cuts[1:]
