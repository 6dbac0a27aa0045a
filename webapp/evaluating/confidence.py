"""Reads the confidence that a reply states."""

import re

from rewards.types import Completion

_NUMBER = r"(?P<number>\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?![.,]?\d)"
_UNIT = r"(?: ?(?P<percent>\\?%|per ?cent)| ?(?:/|out of) ?(?P<top>\d{1,3})\b)?"
_SCALE = r"(?: ?\((?:[01] ?(?:-|–|to) ?(?P<scale>\d{1,3})(?:\.0)?%?|(?P<in_percent>%))\))?"
_MARKUP = r"""[\s*_"'`$\[{(~≈]{0,8}"""
_NAMED = rf"{_SCALE}{_MARKUP}(?:[:=>]|\bis\b|\bof\b){_MARKUP}(?:(?:about|around|roughly) )?{_NUMBER}{_UNIT}"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?<![a-z/])(?:confidence|certainty)(?:[ _](?:level|score|rating))?{_NAMED}",
        rf"(?<![\d.,-]){_NUMBER} ?(?P<percent>\\?%|per ?cent)[*_]{{0,2}} "
        r"(?:sure|certain(?:ty)?|confident|confidence)\b(?! (?:interval|level|band|bound|limit|region))",
    )
]
# On its own, a probability may be the answer to the question. After a guess it is the guess's (Tian et al., 2023).
_GUESS = re.compile(r"\bguess[*_]{0,2}:", re.IGNORECASE)
_OF_A_GUESS = re.compile(rf"\bprobability{_NAMED}", re.IGNORECASE)


def stated_confidence(reply: str) -> float | None:
    """From 0 to 1: the last that is stated after any reasoning."""
    found = _last_statement(Completion(reply).answer)
    if found is None:
        return None
    parts = found.groupdict()
    number = float(parts["number"].replace(",", "."))
    if parts["percent"] or parts.get("in_percent"):
        top = 100
    elif stated_top := parts.get("top") or parts.get("scale"):
        top = int(stated_top)
    elif 1 < number <= 10:
        return None  # Out of 5, 10 or 100: there is no telling.
    else:
        top = 1 if number <= 1 else 100
    return number / top if top and number <= top else None


def without_confidence(reply: str) -> str:
    """So that replies which differ only in their confidence give the same answer."""
    text = Completion(reply).answer
    found = _last_statement(text)
    if found is None:
        return text
    before, after = text[: found.start()], text[found.end() :].partition("\n")[2]
    return f"{before.rstrip(' <(*_,;')}\n{after}".strip()


def _last_statement(text: str) -> re.Match[str] | None:
    lowered = text.lower()
    if not any(word in lowered for word in ("confiden", "certain", "sure", "guess")):  # Far quicker than the patterns.
        return None
    forms = [*_FORMS, _OF_A_GUESS] if _GUESS.search(text) else _FORMS
    return max((found for form in forms for found in form.finditer(text)), key=re.Match.end, default=None)
