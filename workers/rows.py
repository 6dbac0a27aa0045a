"""The columns that stages write into examples, and that offline objectives read."""

import json
import math
from collections.abc import Iterable
from typing import Any

from rewards.types import REFERENCE, Example

COMPLETION, REWARD, CUT_OFF, WEIGHT = "completion", "reward", "cut_off", "weight"
CHOSEN, REJECTED = "chosen", "rejected"
CONSISTENCY, LABELLED_BY, VERIFIED = "consistency", "labelled_by", "verified"
CAME_FROM = "came_from"

# Where a reply to imitate is looked for, in this order.
# An import leaves a worked reply in one of the middle three, where the reference is only its short answer.
REPLY_COLUMNS = (COMPLETION, CHOSEN, "reply", "response", "solution", REFERENCE)
OPENAI_NAMES = {CHOSEN: "preferred_output", REJECTED: "non_preferred_output"}
# What is true of one sampled reply, and so no longer holds once a row stands for something else.
OF_ONE_REPLY = frozenset({COMPLETION, REWARD, CUT_OFF})

_DIGEST_SHOWN = 12


def changed(example: Example, *, without: Iterable[str] = (), **fields: Any) -> Example:
    dropped = {name.casefold() for name in (*without, *fields)}
    kept = {name: value for name, value in example.fields.items() if name.casefold() not in dropped}
    return example.model_copy(update={"fields": kept | fields})


def text_in(example: Example, column: str) -> str | None:
    """A reply as text, whether the column holds text, a message, or messages that end in the reply."""
    if column in OPENAI_NAMES and example.value(column) is None:
        column = OPENAI_NAMES[column]
    value = example.reference if column == REFERENCE else example.value(column)
    last = value[-1] if isinstance(value, list) and value else value
    if isinstance(last, dict) and isinstance(last.get("content"), str):
        return str(last["content"])
    return example.column(column)


def number_in(example: Example, column: str) -> float | None:
    """A spreadsheet's cell may hold it as text. None where there is no finite number."""
    try:
        number = float(example.value(column))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def reply_in(example: Example) -> str | None:
    """A blank `completion` is a reply, since a model may say nothing. Any other blank is a cell left empty."""
    texts = ((column, text_in(example, column)) for column in REPLY_COLUMNS)
    return next((text for column, text in texts if text is not None and (column == COMPLETION or text.strip())), None)


def question_in(example: Example) -> str:
    """The prompt's text, less the system message that many examples share."""
    return "\n".join(message.content for message in example.prompt if message.role != "system")


def prompt_key(example: Example) -> str:
    """Equal for prompts that differ only in spacing or letter case."""
    return json.dumps([(message.role, " ".join(message.content.split()).casefold()) for message in example.prompt])


def by_prompt(examples: Iterable[Example]) -> list[list[Example]]:
    """Here case and spacing count: a reply belongs to the very prompt that it answered."""
    groups: dict[tuple[tuple[str, str], ...], list[Example]] = {}
    for example in examples:
        groups.setdefault(tuple((message.role, message.content) for message in example.prompt), []).append(example)
    return list(groups.values())


def one_per_prompt(examples: Iterable[Example]) -> list[Example]:
    return [group[0] for group in by_prompt(examples)]


def row_origin(digest: str, position: int) -> str:
    """Names a training example by its version's content, so that it means the same on every install."""
    return f"dataset {digest[:_DIGEST_SHOWN]} row {position + 1}"


def item_origin(item: int) -> str:
    return f"item {item}"


def origins(*examples: Example) -> list[str]:
    return [origin for example in examples for origin in example.fields.get(CAME_FROM, ())]
