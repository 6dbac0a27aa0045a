"""Reads the confidence that a reply states."""

import re
from typing import NamedTuple

from rewards.answers.statements import MARKED
from rewards.types import Completion

_NUMBER = r"(?P<number>\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?![.,]?\d)"
_UNIT = r"(?: ?(?P<percent>\\?[%％]|per ?cent)| ?(?:/|out of) ?(?P<top>\d{1,3})\b)?"
_SCALE = r"(?: ?\((?:[01] ?(?:-|–|to) ?(?P<scale>\d{1,3})(?:\.0)?%?|(?P<in_percent>%))\))?"
_MARKUP = r"""[\s*_"'`$\[{}(~≈]{0,8}"""
_LINK = r"(?:(?P<label>[:：=>]|[-–—] )|\bis\b|\bof\b)"
_LEAD = r"(?:(?:about|around|roughly) |(?:very )?(?:high|medium|moderate|low)[*_]{0,2}(?: ?\(|, | [-–—] ))?"
_NAMED = rf"{_SCALE}{_MARKUP}{_LINK}{_MARKUP}{_LEAD}{_NUMBER}{_UNIT}"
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
_DENIED = re.compile(r"(?:\b(?:not|never|cannot|less than)|n['’]t)\b[\w *~]{0,24}\Z", re.IGNORECASE)
_OF_STATISTICS = re.compile(r"confidence intervals?|margin of error|null hypothesis|critical value", re.IGNORECASE)
_CLOSING = re.compile(r"""(?:</\w+>|[*_"'`$)\]},;.])*""")


class Stated(NamedTuple):
    confidence: float | None  # From 0 to 1.
    bare: float | None = None  # The number, where nothing says what it is out of.


def stated_confidence(reply: str, *, cut_off: bool = False) -> float | None:
    return statement_in(reply, cut_off=cut_off).confidence


def statement_in(reply: str, *, cut_off: bool = False) -> Stated:
    """The last that is stated after any reasoning."""
    text = Completion(reply).answer
    found = _last_statement(text)
    if found is None:
        return Stated(None)
    parts = found.groupdict()
    number = float(parts["number"].replace(",", "."))
    if parts["percent"]:
        return Stated(_share(number, 100))
    if cut_off and not text[found.end() :].strip(" .,/"):  # “0.” may have been on its way to 0.9.
        return Stated(None)
    if top := 100 if parts.get("in_percent") else parts.get("top") or parts.get("scale"):
        return Stated(_share(number, int(top)))
    if 1 < number <= 10:
        return Stated(None, number)  # Out of 5, 10 or 100: there is no telling.
    return Stated(_share(number, 1 if number <= 1 else 100), number)


def _share(number: float, top: int) -> float | None:
    return number / top if top and number <= top else None


def without_confidence(reply: str) -> str:
    """So that replies which differ only in their confidence give the same answer."""
    text = Completion(reply).answer
    found = _last_statement(text)
    if found is None:
        return text
    closing = _CLOSING.match(text, found.end())
    before = text[: found.start()].rstrip(' <(*_,;"')
    line, _, after = text[closing.end() if closing else found.end() :].partition("\n")
    # After an answer and a labelled figure, the rest of the line is about the figure. Otherwise it may be the answer.
    is_aside = found.groupdict().get("label") and any(map(str.isalnum, before)) and not MARKED.search(line)
    return f"{before}{'' if is_aside else line}\n{after}".strip()


def _last_statement(text: str) -> re.Match[str] | None:
    lowered = text.lower()
    if not any(word in lowered for word in ("confiden", "certain", "sure", "guess")):  # Far quicker than the patterns.
        return None
    forms = [*_FORMS, _OF_A_GUESS] if _GUESS.search(text) else _FORMS
    statements = [found for form in forms for found in form.finditer(text) if _is_its_own(found)]
    # A figure under a label outranks any in passing, such as “I would be 100% sure if…”.
    return max(statements, key=lambda found: (bool(found.groupdict().get("label")), found.end()), default=None)


def _is_its_own(found: re.Match[str]) -> bool:
    """Not so in “I am not 100% sure”, or for the confidence level in an answer about statistics."""
    is_labelled = found.groupdict().get("label")
    if (not is_labelled or "level" in found[0].lower()) and _OF_STATISTICS.search(found.string):
        return False
    return bool(is_labelled) or not _DENIED.search(found.string, max(found.start() - 40, 0), found.start())
