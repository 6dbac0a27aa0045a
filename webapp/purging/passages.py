"""Finds any of very many passages in a text, whatever the letter case and spacing."""

import re
from collections import defaultdict
from collections.abc import Iterator

REDACTED = "[purged]"

_TOKEN = re.compile(r"\w+|[^\w\s]")
_FEWEST_CHARACTERS, _FEWEST_WORDS, _FEWEST_UNSPACED = 20, 4, 12
_MOST_CLUES = 64


def is_distinctive(text: str) -> bool:
    """Whether to meet it elsewhere is to meet a copy. Some scripts have no spaces, and say more in a character."""
    if len(text) >= _FEWEST_CHARACTERS and len(text.split(maxsplit=_FEWEST_WORDS)) >= _FEWEST_WORDS:
        return True
    return not text.isascii() and sum(letter >= "\u0e00" and letter.isalpha() for letter in text) >= _FEWEST_UNSPACED


class Passages:
    """It keeps hashes, so a million take little memory."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()
        self._lengths: dict[int, set[int]] = defaultdict(set)  # In tokens, by the hash of how they begin.
        self._clues: set[str] = set()  # While there are few passages, a word of each rules out most texts quickly.

    def add(self, text: str) -> None:
        if is_distinctive(text):
            tokens = _tokens(text)
            self._hashes.add(hash(tokens))
            self._lengths[hash(tokens[:_FEWEST_WORDS] if len(tokens) >= _FEWEST_WORDS else tokens[0])].add(len(tokens))
            if len(self._clues) <= _MOST_CLUES:
                self._clues.add(max(tokens, key=len))

    def discard(self, text: str) -> None:
        if self._may_be_in(text):
            self._hashes.discard(hash(_tokens(text)))

    def discard_those_in(self, text: str) -> None:
        if self._may_be_in(text):
            tokens = _tokens(text)
            self._hashes -= {hash(tokens[first:after]) for first, after in self._spans(tokens)}

    def are_in(self, text: str) -> bool:
        return self._may_be_in(text) and any(self._spans(_tokens(text)))

    def redact(self, text: str) -> str:
        if not self.are_in(text):
            return text
        found, parts, kept_from = list(_TOKEN.finditer(text)), [], 0
        for first, after in self._spans(_tokens(text)):
            if found[first].start() >= kept_from:
                parts += [text[kept_from : found[first].start()], REDACTED]
            kept_from = max(kept_from, found[after - 1].end())
        return "".join([*parts, text[kept_from:]])

    def _may_be_in(self, text: str) -> bool:
        if len(text) < _FEWEST_UNSPACED or not self._hashes:
            return False
        return len(self._clues) > _MOST_CLUES or any(map(text.casefold().__contains__, self._clues))

    def _spans(self, tokens: tuple[str, ...]) -> Iterator[tuple[int, int]]:
        for start in range(len(tokens)):
            for opening in (hash(tokens[start : start + _FEWEST_WORDS]), hash(tokens[start])):
                for length in self._lengths.get(opening, ()):
                    if start + length <= len(tokens) and hash(tokens[start : start + length]) in self._hashes:
                        yield start, start + length


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(map(str.casefold, _TOKEN.findall(text)))
