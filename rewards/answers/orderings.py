"""Reads an order of numbered items from a reply, and their grades from an example."""

import math
import unicodedata

import regex

from rewards.listed import listed
from rewards.templates import MissingFromExample
from rewards.types import Example

_NUMBER = r"(?<![\d]|\d\.)\d{1,9}+(?!\d|\.\d)"
_BETWEEN = r"(?:\([^\d()\n]{1,80}\)|[ \t,;、|=>→*_`\"'#()\[\]–—-]|\b(?:items?|and|then)\b)++"
_RUN = regex.compile(rf"(?i){_NUMBER}(?:{_BETWEEN}{_NUMBER})++")
_LINE_WITH_A_NUMBER = regex.compile(rf"(?im)^(?:[ \t*_`\"'#(\[•-]|item\b)*+({_NUMBER})(.*)")
_NAMED_NUMBER = regex.compile(rf"(?i)[.):]*+(?:[ \t*_`#(\[]|item\b)*+({_NUMBER})")
_CITED_NUMBER = regex.compile(rf"(?i)(?:\bitem[ #]*+|[(\[]#?(?=\d++[)\]]))({_NUMBER})")


def order_in(reply: str, count: int) -> list[int] | None:
    """The numbers 1 to `count`, each once: on one line, the last such, or else one to a line."""
    text = unicodedata.normalize("NFKC", reply)
    lines = _LINE_WITH_A_NUMBER.findall(text)[-count - 1 :]
    leading = [int(number) for number, _ in lines]
    runs = ([int(number) for number in regex.findall(r"\d+", run)] for run in _RUN.findall(text))
    in_a_line = [run for run in runs if len(run) >= count][-1:]  # A shorter one is a remark on some of the items.
    in_order = list(range(1, count + 1))
    if leading != in_order:
        readings = [leading, *in_a_line]
    elif named := _named_in([rest for _, rest in lines]):
        readings = [named, *in_a_line]
    else:  # The lines may only repeat the prompt's list.
        readings = [*in_a_line, leading]
    return next((order for order in readings if sorted(order) == in_order), None)


def _named_in(lines: list[str]) -> list[int]:
    """In “1. Item 3” and “1. Tent (3)”, the first number is only the place."""
    if all(cited := [_CITED_NUMBER.search(line) for line in lines]) and not any(map(_NAMED_NUMBER.match, lines)):
        return [int(match[1]) for match in cited if match]
    return [int(match[1]) for match in map(_NAMED_NUMBER.match, lines) if match]


def grades_in(example: Example, column: str) -> list[float]:
    cell = listed(example.value(column))
    if len(cell) == 1 and isinstance(cell[0], str):
        cell = cell[0].replace(",", " ").split()
    try:
        grades = [float(grade) for grade in cell]
    except (TypeError, ValueError, OverflowError):
        grades = []
    if not grades or not all(math.isfinite(grade) and 0 <= grade <= 100 for grade in grades):
        raise MissingFromExample(
            f"This example's “{column}” must list a grade from 0 to 100 for each item, such as [0, 1, 0]."
        )
    return grades
