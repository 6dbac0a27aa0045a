"""A vote over replies' final answers, which needs no reference."""

from collections import defaultdict
from collections.abc import Sequence

import regex

from rewards.answers.statements import MARKED, answer_part, without_markup
from rewards.maths.extraction import candidates
from rewards.text_comparison import comparable
from rewards.types import Completion

_PLAIN_NUMBER = regex.compile(r"\p{Sc}?(-?(?:\d{1,3}(?:,\d{3})+|\d+))(?:\.(\d*?)0*)?")


def tally(answers: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Each answer with the positions that give it, commonest first. An empty one has no vote."""
    voters = defaultdict(list)
    for position, answer in enumerate(answers):
        if normalised := _normalised(answer):
            voters[normalised].append(position)
    return sorted(voters.items(), key=lambda entry: -len(entry[1]))


def stated_answer(reply: str) -> str:
    """What is boxed or marked as the answer, or else the whole reply."""
    text = answer_part(Completion(reply).answer)
    if stated := candidates(text)[:-1]:
        return stated[0]
    markers = list(MARKED.finditer(text))
    return text[markers[-1].end() :].strip().partition("\n")[0] if markers else text


def _normalised(answer: str) -> str:
    text = " ".join(without_markup(comparable(answer, ignore_case=True)).split()).rstrip(".。!").strip("$ ")
    number = _PLAIN_NUMBER.fullmatch(text)
    return f"{number[1].replace(',', '')}.{number[2] or ''}".rstrip(".") if number else text
