"""A bigram model of the operations that edits are made of."""

import math
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from rewards.rewriting import tokens

_EDGE = "edge"
_SIZES = ("1", "2", "3 to 4", "5 to 8", "9 or more")
_OPERATIONS = 2 + 3 * len(_SIZES)
_SMOOTHING = 0.1
_MOST_TOKENS = 1000  # Comparing takes quadratic time, and far fewer are already the largest size.


def operations(before: str, after: str) -> list[str]:
    """Such as ["keep", "replace 2", "keep"], in words."""
    matcher = SequenceMatcher(None, tokens(before)[:_MOST_TOKENS], tokens(after)[:_MOST_TOKENS], autojunk=False)
    return [
        "keep" if name == "equal" else f"{name} {_size(max(end - start, new_end - new_start))}"
        for name, start, end, new_start, new_end in matcher.get_opcodes()
    ]


def _size(words: int) -> str:
    return _SIZES[min((words - 1).bit_length(), len(_SIZES) - 1)]


class PatternModel:
    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        sequences = [operations(*example) for example in examples]
        self._pairs = Counter(pair for sequence in sequences for pair in pairwise([_EDGE, *sequence, _EDGE]))
        self._firsts = Counter(first for first, _ in self._pairs.elements())
        self._surprisals = sorted(map(self.surprisal, sequences))

    def surprisal(self, sequence: list[str]) -> float:
        """Summed, since by its mean an edit could scatter any number of common changes."""
        return -sum(
            math.log((self._pairs[pair] + _SMOOTHING) / (self._firsts[pair[0]] + _SMOOTHING * _OPERATIONS))
            for pair in pairwise([_EDGE, *sequence, _EDGE])
        )

    def limit(self, share: float) -> float:
        """The surprisal that this share of the examples stay within."""
        return self._surprisals[math.ceil(share * len(self._surprisals)) - 1]
