"""A text's sentences, for the terms that look at one at a time."""

import re

from rewards.instructions.counting import ends_sentence

_TOKEN = re.compile(r"[^\s。！？।]+[。！？।]*|[。！？।]+")


def sentences_of(text: str, most: int = 0) -> list[str]:
    """A line break ends one too, as in a list. Beyond `most`, neighbours are joined, so that none goes unread."""
    found = [sentence for line in text.splitlines() for sentence in _in_line(line)]
    if not most or len(found) <= most:
        return found
    return [" ".join(found[len(found) * part // most : len(found) * (part + 1) // most]) for part in range(most)]


def _in_line(line: str) -> list[str]:
    tokens, found = list(_TOKEN.finditer(line)), []
    start, has_words = 0, False
    for token, following in zip(tokens, [*(each.group() for each in tokens[1:]), ""], strict=False):
        word, is_first = token.group(), not has_words
        has_words = has_words or any(map(str.isalnum, word))
        if has_words and (not following or word[-1] in "。！？।" or ends_sentence(word, following, is_first)):
            found.append(line[start : token.end()].strip())
            start, has_words = token.end(), False
    return found
