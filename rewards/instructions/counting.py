"""Words and sentences, counted with no trained tokeniser."""

import re

_ABBREVIATIONS = {
    *("mr", "mrs", "ms", "dr", "prof", "st", "sr", "jr", "mt", "gen", "col", "lt", "sen", "rep", "rev", "vs"),
    *("inc", "ltd", "co", "corp", "ave", "jan", "feb", "aug", "sept", "oct", "nov", "dec", "e.g", "i.e"),
}
_CLOSERS = "\"')]}”’*_"
_DOTTED = re.compile(r"(?:[a-z]\.)+[a-z]|ph\.d|etc")


def words(text: str) -> int:
    """Runs of letters and digits, so “don't” is two."""
    return len(re.findall(r"\w+", text))


def capital_words(text: str) -> int:
    """A word with a hyphen or an apostrophe is one."""
    return sum(word.isupper() for word in re.findall(r"\w+(?:[-'’./]\w+)*", text))


def sentences(text: str) -> int:
    """A sentence ends at a full stop, question mark or exclamation mark before a space. A line break is not an end."""
    tokens = re.sub(r"[。！？।]", "! ", text).split()
    count, has_words = 0, False
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_first = not has_words
        has_words = has_words or any(map(str.isalnum, token))
        if has_words and (not following or ends_sentence(token, following, is_first)):
            count, has_words = count + 1, False
    return count


def ends_sentence(token: str, following: str, is_first: bool) -> bool:
    token = token.rstrip(_CLOSERS)
    if not token.endswith("."):
        return token.endswith(("!", "?"))
    word = token.rstrip(".").lstrip("\"'([{“‘*_").lower()
    if token.endswith("..") or _DOTTED.fullmatch(word):
        return following[0].isupper() and not is_first
    is_initial = len(word) == 1 and word.isalpha() and word != "i" and token[-2].isupper()
    is_list_number = word.isdigit() and is_first
    return not (word in _ABBREVIATIONS or is_initial or is_list_number)
