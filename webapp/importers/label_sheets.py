"""Items and labels as CSV rows, a label a row, and back. An item with no label has one row with no rater."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rewards.refusals import Refusal
from webapp.importers.json_values import structure_in, text_of
from webapp.importers.table import StandIn
from webapp.importers.text_cells import from_cell, to_cell

_ANSWERS = ("correct", "rating", "verdicts", "ranks", "tags", "correction", "note", "spans", "objections", "declined")
_LABEL = ("rater", "kind", "blind", "seconds", "created_at", "superseded", "withdrawn")
_ITEM = ("stream", "probability", "selector", "why", "criteria", "rubric_version", "rubric_guidelines", "gold")
_SOURCE = ("run", "step", "reward_version", "judge_score")
COLUMNS = (
    *("item", "prompt", "reply", "reference", "rater", *_ANSWERS, *_LABEL[1:], "label_id"),
    *("messages", "replies", *_ITEM, *_SOURCE, "queue", "questions", "guidelines"),
    "correct_replies",  # Last, so that sheets which count columns go on working.
)
_JSON = {"verdicts", "ranks", "tags", "spans", "objections", "messages", "replies", "criteria", "rubric_version"}
_JSON |= {"gold", "questions", "correct_replies"}
_WORDS = {"correct", "blind", "superseded", "withdrawn", "kind", "stream", "declined"}
_NUMBERS = {"rating", "seconds", "probability"}


def sheet_rows(item: dict[str, Any]) -> Iterator[list[str]]:
    """From an ItemRecord's JSON."""
    prompt, replies, queue = item["prompt"], item["replies"], item["queue"]
    is_plain = prompt == [{"role": "user", "content": prompt[0]["content"]}]
    values = item | (item.get("source") or {}) | queue | {"queue": queue["name"]}
    values |= {"prompt": prompt[0]["content"]} if is_plain else {"prompt": None, "messages": prompt}
    values |= {"reply": replies[0], "replies": None} if len(replies) == 1 else {}
    for label in item["labels"] or [{}]:
        row = values | label | label.get("answers", {}) | {"label_id": label.get("id"), "stream": item["stream"]}
        yield [_cell(name, row.get(name)) for name in COLUMNS]
        values["guidelines"] = ""


def _cell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return "'" if name == "reference" and not value else to_cell(value)  # An empty reference is not a missing one.
    return "" if value is None or value == [] else json.dumps(value, ensure_ascii=False)


def record_values(row: dict[str, Any]) -> dict[str, Any]:
    """An ItemRecord's JSON, from a row whose columns are spelt as in COLUMNS."""
    cells = {name: _value(name, cell) for name, cell in row.items() if name in COLUMNS and cell not in ("", None)}

    def some(*names: str) -> dict[str, Any]:
        return {name: cells[name] for name in names if name in cells}

    answers = some(*_ANSWERS, "correct_replies")
    label = some(*_LABEL) | {"id": cells.get("label_id"), "answers": answers}
    return some("item", "reference", *_ITEM) | {
        "queue": {"name": cells.get("queue", "Imported labels"), **some("questions", "guidelines")},
        "prompt": cells.get("messages", [{"role": "user", "content": cells.get("prompt", "")}]),
        "replies": cells.get("replies", [cells.get("reply", "")]),
        # A row that has only a rater's name is one that they have not got to.
        "labels": [label] if answers or "label_id" in cells else [],
    }


def _value(name: str, cell: Any) -> Any:
    if isinstance(cell, StandIn):
        raise Refusal(f"“{name}” holds {cell.what}.")
    text = from_cell(text_of(cell))
    if name in _JSON:
        if (structure := structure_in(text)) is None:
            raise Refusal(f"“{name}” must be JSON in brackets, as the export wrote it, but is “{text[:60]}”.")
        return structure
    if name in _NUMBERS:
        return text.replace(",", ".") if re.fullmatch(r"\d+,\d+(?:[eE]-\d+)?", text) else text
    return text.lower() if name in _WORDS else text
