"""A reply whose answer is a text, such as a translation or a rewrite."""

import regex

from rewards.answers.statements import TAGGED
from rewards.types import Completion

_WRAPPED = regex.compile(r"(?s)(?|```\w*+[ \r]*+\n((?:(?!```).)*+)```|`([^`]++)`|\*\*([^*]++)\*\*)")


def plain_answer(completion: Completion) -> str:
    """What follows the reasoning, or what its last <answer> tags hold, without a fence or bold around the whole."""
    text = [completion.answer, *TAGGED.findall(completion.answer)][-1].strip()
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[1].strip() if wrapped else text
