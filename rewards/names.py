"""Finds a name in a text as whole words, in scripts with spaces and without."""

import regex

from rewards.overlap import UNSPACED

_UNSPACED = rf"{UNSPACED}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}ー"
IN_A_WORD = rf"[^\W_{_UNSPACED}]"
# Korean joins its particles to the end of a name.
_CONTINUES_A_WORD = rf"[^\W_{_UNSPACED}\p{{Hangul}}]"


def as_whole_words(name: str, ending: str = "") -> str:
    """A pattern for the `regex` module. `ending` is a pattern for what may be joined to it."""
    before = f"(?<!{IN_A_WORD})" if regex.match(IN_A_WORD, name[0]) else ""
    after = f"(?!{_CONTINUES_A_WORD})" if regex.match(_CONTINUES_A_WORD, name[-1]) else ""
    return before + regex.escape(name) + ending + after
