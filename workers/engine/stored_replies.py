"""Finds the replies that an offline objective learns from, in whichever form a dataset holds them."""

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from rewards.types import Example
from workers import rows
from workers.methods.objectives.offline import Imitation

_MESSAGES = re.compile(r"""\s*\[?\s*\{\s*["'](?:role|content|from)["']\s*:""")


@dataclass(frozen=True)
class Stored:
    """An example's reply, or its chosen and rejected replies."""

    index: int
    example: Example
    replies: tuple[str, ...]
    coefficient: float = 1.0
    weight: float = 1.0

    @property
    def ended(self) -> bool:
        return not _number(self.example, rows.CUT_OFF)


@dataclass
class Found:
    usable: list[Stored] = field(default_factory=list)
    # By reason. Each reason reads on from “examples with”.
    skipped: Counter[str] = field(default_factory=Counter)


def find_replies(examples: Iterable[Example], objective: Imitation) -> Found:
    found = Found()
    for index, example in enumerate(examples):
        reply = _spoken(rows.reply_in(example))
        if reply is not None and reply == rows.text_in(example, rows.CHOSEN):
            reply = reply.removeprefix(_repeated_prompt(example))
        weight = 1.0 if example.value(rows.WEIGHT) in (None, "") else _number(example, rows.WEIGHT)
        stored = Stored(index, example, (reply or "",), weight=weight or 0.0)
        # A model may well have said nothing, and been scored for it. Elsewhere a blank is a cell left empty.
        if reply is None or not (reply.strip() or (objective.reads_rewards and stored.ended)):
            found.skipped["no reply in “completion”, “chosen” or “reference”"] += 1
        elif not objective.reads_rewards and _is_marked_bad(example):
            found.skipped["a “label” of false, which marks the completion as bad"] += 1
        elif objective.reads_rewards and _number(example, rows.REWARD) is None:
            found.skipped["no number in “reward”"] += 1
        elif weight is None or weight < 0:
            found.skipped["a “weight” that is not a number of 0 or more"] += 1
        else:
            found.usable.append(stored)
    if objective.reads_rewards:
        _apply_rewards(found, objective)
    return found


def find_pairs(examples: Iterable[Example]) -> Found:
    found = Found()
    for index, example in enumerate(examples):
        chosen, rejected = (_spoken(rows.text_in(example, column)) for column in (rows.CHOSEN, rows.REJECTED))
        if chosen is None or rejected is None or not chosen.strip():
            found.skipped["no reply in “chosen” or none in “rejected”"] += 1
        elif chosen == rejected:
            found.skipped["the same reply in “chosen” and “rejected”"] += 1
        else:
            prompt = _repeated_prompt(example)
            stored = Stored(index, example, (chosen.removeprefix(prompt), rejected.removeprefix(prompt)))
            if stored.ended or all(stored.replies):
                found.usable.append(stored)
            else:
                found.skipped["an empty reply that was cut off"] += 1
    return found


def _apply_rewards(found: Found, objective: Imitation) -> None:
    coefficients: dict[int, float] = {}
    for group in rows.by_prompt(stored.example for stored in found.usable):
        rewards = [_number(example, rows.REWARD) or 0.0 for example in group]
        coefficients |= zip(map(id, group), objective.coefficients(rewards), strict=True)
    weighed = [replace(stored, coefficient=coefficients[id(stored.example)]) for stored in found.usable]
    found.usable = [stored for stored in weighed if stored.coefficient]
    if left_out := len(weighed) - len(found.usable):
        found.skipped[f"a “reward” that {objective.title} does not learn from"] = left_out


def _is_marked_bad(example: Example) -> bool:
    """As in TRL's unpaired preference files. Where the import took the label for the reference, it is an answer."""
    is_unpaired = "label" not in example.moved and example.value(rows.COMPLETION) is not None
    return is_unpaired and (example.column("label") or "").casefold() == "false"


def _repeated_prompt(example: Example) -> str:
    """In a pair that came with no prompt of its own, the import took the opening of both texts for one."""
    chosen, prompt = example.value(rows.CHOSEN), example.prompt[-1].content
    is_implicit = isinstance(chosen, str) and chosen.startswith(prompt)
    return prompt if is_implicit and chosen.removeprefix(prompt).strip() == example.reference else ""


def _spoken(text: str | None) -> str | None:
    """The last reply, where the text spells out messages: in a spreadsheet's cell, as ShareGPT's, or in parts."""
    if text is None or not _MESSAGES.match(text):
        return text
    match _parsed(text):
        case [*_, {"role": _, "content": said}] | [*_, {"from": _, "value": said}]:
            pass
        case {"role": _, "content": said} | {"from": "gpt" | "assistant", "value": said}:
            pass
        case _:
            return text
    if isinstance(said, list):
        return "".join(str(part.get("text") or "") for part in said if isinstance(part, dict))
    return said if isinstance(said, str) else None


def _parsed(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _number(example: Example, column: str) -> float | None:
    """A spreadsheet gives its numbers and truth values as text."""
    text = (example.column(column) or "").strip().casefold()
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
