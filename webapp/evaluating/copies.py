"""Finds evaluated prompts among training examples, which are read once and not kept."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b

from rewards.types import Example
from webapp.stored.indexes import folded
from workers.near_copies import originals
from workers.rows import question_in

_SIMILARITY = 0.8


@dataclass(frozen=True)
class Copies:
    """Positions of evaluated examples."""

    exact: set[int]
    near: set[int]
    near_checked: bool


def find_copies(evaluated: Mapping[int, Example], trained: Iterable[Example], most_compared: int) -> Copies:
    """An exact copy has the same messages, but for case, spacing and Unicode form. A near one has the same question
    under another system message, or nearly the same question with the same reference: prompts from one template are
    all alike, and only their answers tell them apart.
    """
    by_prompt: dict[bytes, list[int]] = defaultdict(list)
    for index, example in evaluated.items():
        by_prompt[_prompt_key(example)].append(index)
    questions = {key: _question(evaluated[indices[0]]) for key, indices in by_prompt.items()}
    # A question that goes with several system messages, such as “Summarise it”, says nothing by itself.
    uses = Counter(questions.values())
    by_question = {question: by_prompt[key] for key, question in questions.items() if question and uses[question] == 1}
    families = set(map(_family, evaluated.values()))

    exact, near, alike = set[int](), set[int](), dict[tuple[str, str], None]()
    for example in trained:
        question, family = _question(example), _family(example)
        exact.update(by_prompt.get(_prompt_key(example), ()))
        near.update(by_question.get(question, ()))
        if family in families and len(alike) <= most_compared:
            alike[question, family] = None
    rest = [index for index in evaluated if index not in exact and index not in near]
    is_cheap = not (rest and alike) or len(alike) + len(rest) <= most_compared
    if rest and alike and is_cheap:
        entries = [*alike, *((_question(evaluated[index]), _family(evaluated[index])) for index in rest)]
        found = originals([[question] for question, _ in entries], [family for _, family in entries], _SIMILARITY)
        near.update(index for index, original in zip(rest, found[len(alike) :], strict=True) if original < len(alike))
    return Copies(exact, near - exact, is_cheap)


def _normalised(text: str) -> str:
    return folded(unicodedata.normalize("NFKC", text))


def _prompt_key(example: Example) -> bytes:
    text = "\n".join(f"{message.role} {_normalised(message.content)}" for message in example.prompt)
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()


def _question(example: Example) -> str:
    return _normalised(question_in(example))


def _family(example: Example) -> str:
    """What near copies must have exactly in common."""
    system = (message.content for message in example.prompt if message.role == "system")
    return _normalised(example.reference or "\n".join(system))
