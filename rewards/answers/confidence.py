"""Reads the confidence that a reply states."""

import re
from typing import NamedTuple

from rewards.answers.statements import MARKED
from rewards.types import Completion

_NUMBER = r"(?P<number>\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?![.,]?\d)(?P<exponent>e-\d{1,2}\b)?"
# “1 in 5” and “95 in 100” are shares. “0.9 in 3 cases” is not.
_OVER = r"(?:/|out of|(?<![\d.,]\d )in(?= )|in(?= 100\b))"
_UNIT = rf"(?: ?(?P<percent>\\?[%％]|per ?cent)| ?{_OVER} ?(?P<top>\d{{1,3}}(?:,000)+|\d{{1,7}})\b)?"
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
        rf"(?m)^(?:#{{1,6}} |\*\*)confidence(?: level| score)?[* \r]{{0,4}}(?P<label>\n){_MARKUP}{_NUMBER}{_UNIT}",
    )
]
# On its own, a probability may be the answer to the question. After a guess it is the guess's (Tian et al., 2023).
_GUESS = re.compile(r"\bguess[*_]{0,2}:", re.IGNORECASE)
_OF_A_GUESS = re.compile(rf"\bprobability{_NAMED}", re.IGNORECASE)
_DENIED = re.compile(r"(?:\b(?:not|never|cannot|less than)|n['’]t)\b[\w *~]{0,24}\Z", re.IGNORECASE)
_OF_STATISTICS = re.compile(r"confidence intervals?|margin of error|null hypothesis|critical value", re.IGNORECASE)
_CLOSING = re.compile(r"""(?:</\w+>|[*_"'`$)\]},;.])*""")
_OPENING = re.compile(
    r"""(?:[-–—|] )?(?:[<(\[]|(?<!\S)[*_]{1,2}|")*(?:(?:I(?: am|['’]m)(?: about)?|my|with(?: an?)?) )?\Z""", re.I
)
_OWNED = re.compile(r"\b(?:my|with(?: an?)?) \Z", re.IGNORECASE)
_ANSWER_MARKS = re.compile(r"</?answer>|\\boxed", re.IGNORECASE)
_NOTHING_MORE = re.compile(r"[ .,/]*\Z")


class Stated(NamedTuple):
    confidence: float | None  # From 0 to 1.
    bare: float | None = None  # The number, where nothing says what it is out of.


def stated_confidence(reply: str, *, cut_off: bool = False) -> float | None:
    return statement_in(reply, cut_off=cut_off).confidence


def statement_in(reply: str, *, cut_off: bool = False) -> Stated:
    """The last that is stated after any reasoning."""
    text = Completion(reply).answer
    found = _last_statement(text)
    return Stated(None) if found is None else figure_of(found, cut_off=cut_off)


def figure_of(found: re.Match[str], *, cut_off: bool = False) -> Stated:
    parts = found.groupdict()
    number = float(parts["number"].replace(",", ".") + (parts.get("exponent") or ""))
    if parts["percent"]:
        return Stated(_share(number, 100))
    if cut_off and _NOTHING_MORE.match(found.string, found.end()):  # “0.” may have been on its way to 0.9.
        return Stated(None)
    if top := 100 if parts.get("in_percent") else parts.get("top") or parts.get("scale"):
        return Stated(_share(number, int(str(top).replace(",", ""))))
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
    is_aside = is_labelled(found) and _is_aside(before, line)
    return f"{before}{'' if is_aside else line}\n{after}".strip()


def statements_in(text: str) -> list[re.Match[str]]:
    """In the order that they end."""
    lowered = text.lower()
    if not any(word in lowered for word in ("confiden", "certain", "sure", "guess")):  # Far quicker than the patterns.
        return []
    forms = [*_FORMS, _OF_A_GUESS] if _GUESS.search(text) else _FORMS
    of_statistics = _OF_STATISTICS.search(text) is not None
    own = (found for form in forms for found in form.finditer(text) if _is_its_own(found, of_statistics))
    return sorted(own, key=re.Match.end)


def is_labelled(found: re.Match[str]) -> bool:
    return bool(found.groupdict().get("label"))


def span_with_markup(found: re.Match[str]) -> tuple[int, int]:
    """The statement with the brackets, tags or words that belong to it."""
    opening = _OPENING.search(found.string, max(found.start() - 24, 0), found.start())
    closing = _CLOSING.match(found.string, found.end())
    return opening.start() if opening else found.start(), closing.end() if closing else found.end()


def answer_to_check(text: str, reference: str) -> str:
    """The text less the confidence that it states in itself, unless the right answer states one too."""
    statements = [found for found in statements_in(text) if is_labelled(found) or _is_about_itself(found)]
    if not statements or statements_in(reference):
        return text
    pieces, position = [], 0
    for start, end in map(span_with_markup, statements):
        pieces.append(text[position:start].rstrip(" ,;"))
        position = end
    line, line_break, rest = text[position:].partition("\n")
    is_bracketed = text[:position].rstrip(".,;*_").endswith((")", "]", ">"))
    if len(statements) == 1 and is_labelled(statements[0]) and not is_bracketed and _is_aside(pieces[0], line):
        line = ""
    return "".join([*pieces, line, line_break, rest]).strip()


def _is_aside(before: str, line: str) -> bool:
    """After an answer and a labelled figure, the rest of the line is about the figure. Or else it may be the answer."""
    return any(map(str.isalnum, before)) and not MARKED.search(line) and not _ANSWER_MARKS.search(line)


def _is_about_itself(found: re.Match[str]) -> bool:
    """“The rule has a confidence of 0.6” may be the answer to a question."""
    return found.re is _FORMS[1] or bool(_OWNED.search(found.string, max(found.start() - 8, 0), found.start()))


def _last_statement(text: str) -> re.Match[str] | None:
    # A figure under a label outranks any in passing, such as “I would be 100% sure if…”.
    return max(statements_in(text), key=lambda found: (is_labelled(found), found.end()), default=None)


def _is_its_own(found: re.Match[str], of_statistics: bool) -> bool:
    """Not so in “I am not 100% sure”, or for the confidence level in an answer about statistics."""
    if of_statistics and (not is_labelled(found) or "level" in found[0].lower()):
        return False
    return is_labelled(found) or not _DENIED.search(found.string, max(found.start() - 40, 0), found.start())
