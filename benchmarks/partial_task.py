"""A task that SmolLM2-135M-Instruct can partly do, and does better after a few dozen labels.

Each question asks for one item of a short list, and the eight kinds come in equal shares: the largest or smallest of
three numbers; the second, third or last of four words; and the animal, color or fruit among four words.
"""

import random
import re
from typing import Any

Row = dict[str, Any]

# Without a system message the chat template adds a longer one of its own.
SYSTEM = "Answer briefly."
# The model replies in a sentence, and may ramble after it. Its answer is the word after the first "is", if any.
ANSWER_PATTERN = r"^(?:.*?\bis\b)?\W*(?:an? )?(\w+)"
REWARD = f"""[[terms]]
kind = "exact_match"
answer_pattern = '{ANSWER_PATTERN}'
"""

_EXTREMES = {"largest": max, "smallest": min}
_POSITIONS = {"second": 1, "third": 2, "last": 3}
_CATEGORIES = {
    "animal": "dog cat cow horse pig fox bear duck goat sheep lion tiger wolf rabbit mouse frog",
    "color": "red blue green black white pink brown yellow purple gray",
    "fruit": "apple pear lemon plum mango grape banana cherry peach melon",
}
_THINGS = "car hat cup bag pen box door bike chair lamp book shoe key bed clock spoon"
KINDS = (*_EXTREMES, *_POSITIONS, *_CATEGORIES)


def examples(seed: int, train_count: int, held_out_count: int) -> tuple[list[Row], list[Row]]:
    """Training and held-out rows, no two with the same prompt. The held-out ones do not depend on `train_count`."""
    rng = random.Random(seed)
    by_question: dict[str, Row] = {}
    while len(by_question) < held_out_count + train_count:
        kind = KINDS[len(by_question) % len(KINDS)]
        question, reference = _question(kind, rng)
        prompt = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        by_question.setdefault(question, {"prompt": prompt, "reference": reference, "kind": kind})
    rows = list(by_question.values())
    return rows[held_out_count:], rows[:held_out_count]


def is_correct(reference: str, reply: str) -> bool:
    stated = re.search(ANSWER_PATTERN, reply, re.DOTALL)
    return stated is not None and stated[1].casefold() == reference


def correction(reference: str, kind: str) -> str:
    """The right reply, worded as the model words its own so that a pair differs mainly in the answer."""
    if kind in _EXTREMES:
        return f"The {kind} number is {reference}."
    if kind in _POSITIONS:
        return f'The {kind} word is "{reference}".'
    return f"The {kind} is {reference}."


def _question(kind: str, rng: random.Random) -> tuple[str, str]:
    if kind in _EXTREMES:
        numbers = rng.sample(range(10, 100), 3)
        return f"What is the {kind} number: {', '.join(map(str, numbers))}?", str(_EXTREMES[kind](numbers))
    if kind in _POSITIONS:
        words = rng.sample(f"{_CATEGORIES['animal']} {_THINGS} {_CATEGORIES['fruit']}".split(), 4)
        return f"What is the {kind} word: {', '.join(words)}?", words[_POSITIONS[kind]]
    members = _CATEGORIES[kind].split()
    others = [word for word in " ".join([*_CATEGORIES.values(), _THINGS]).split() if word not in members]
    answer = rng.choice(members)
    words = rng.sample([answer, *rng.sample(others, 3)], 4)
    return f"Which is the {kind}: {', '.join(words)}?", answer
