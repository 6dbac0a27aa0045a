"""Criteria as spreadsheet cells: what people paste, and the CSV that pastes back unchanged."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rewards.criteria import CATEGORY_POINTS, Criterion
from rewards.refusals import Refusal
from rewards.rubric import Rubric, rule_of
from webapp.rubrics.columns import POLARITIES, Columns, as_number, find_columns

# What parts a list that is written on one line. Examples are prose, so only a line break parts them.
_LIST_MARKS = {"scale": ("|", ";", " / ", ","), "tags": (",", ";", "|"), "met_examples": (), "unmet_examples": ()}
_YES = {"yes", "y", "true", "1", "x", "✓", "✔", "critical"}
_NO = {"", "no", "n", "false", "0", "-"}
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_RAR_PREFIX = re.compile(rf"({'|'.join(CATEGORY_POINTS)}) criteri(?:a|on)\s*:\s*(?=\S)", re.IGNORECASE)


@dataclass
class Pasted:
    """Each row holds a criterion's fields as they would be typed, so a bad cell can be shown and mended."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    guidelines: str = ""
    notes: list[str] = field(default_factory=list)


def read_pasted(text: str) -> Pasted:
    columns, records = find_columns(text)
    pasted = Pasted(notes=list(columns.notes))
    for cells in records:
        values = _by_column([_unescaped(cell) for cell in cells], columns)
        pasted.guidelines = "\n\n".join(filter(None, (pasted.guidelines, values.pop("guidelines", ""))))
        if any(values.values()):
            pasted.rows.append(_row(values, pasted))
    return pasted


def to_csv(rubric: Rubric) -> str:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["criterion", "points", "polarity", "category", *_LIST_MARKS, "critical", "rule", "guidelines"])
    for position, criterion in enumerate(rubric.criteria):
        lists = [_escaped(_list_cell(getattr(criterion, name), name)) for name in _LIST_MARKS]
        writer.writerow(
            [
                *(_escaped(criterion.text), repr(criterion.points).removesuffix(".0")),
                *(criterion.polarity, criterion.category, *lists, "yes" if criterion.critical else "no"),
                json.dumps(criterion.rule, ensure_ascii=False) if criterion.rule else "",
                "" if position else _escaped(rubric.guidelines),
            ]
        )
    return "\ufeff" + file.getvalue()  # Without the mark, Excel does not read it as UTF-8.


def _by_column(cells: list[str], columns: Columns) -> dict[str, str]:
    return {name: cells[position] for name, position in columns.positions.items() if position < len(cells)}


def _row(values: dict[str, str], pasted: Pasted) -> dict[str, Any]:
    def unread(name: str, outcome: str) -> None:
        pasted.notes.append(f"Pasted criterion {len(pasted.rows) + 1}: “{values[name]}” under {name} {outcome}.")

    row: dict[str, Any] = {name: _items(values.get(name, ""), name) for name in _LIST_MARKS}
    row["text"] = values.get("text", "")
    category = values.get("category", "").casefold()
    if "category" not in values and (prefix := _RAR_PREFIX.match(row["text"])):
        category, row["text"] = prefix[1].casefold(), row["text"][prefix.end() :]
    if category and category not in CATEGORY_POINTS:
        row["tags"].append(values["category"])
        category = ""
        note = f"Categories other than {', '.join(CATEGORY_POINTS)} became tags."
        pasted.notes += [note] if note not in pasted.notes else []
    row["category"] = category

    points = as_number(values.get("points", ""))
    polarity = POLARITIES.get(values.get("polarity", "").casefold())
    if values.get("polarity") and not polarity:
        unread("polarity", "is neither good nor bad, so it follows the sign of the points")
    row["polarity"] = polarity or ("bad" if (category == "pitfall" if points is None else points < 0) else "good")
    if not values.get("points"):
        points = CATEGORY_POINTS.get(category, 1.0)
    if points is None:
        row["points"] = values["points"]
        unread("points", "is not a number. Mend it in its row")
    else:
        row["points"] = -points if row["polarity"] == "bad" and points > 0 else points

    row["critical"] = values.get("critical", "").casefold() in _YES
    if not row["critical"] and values.get("critical", "").casefold() not in _NO:
        unread("critical", "is neither yes nor no, so it was taken as no")
    if values.get("rule", "").casefold() not in ("", "judge"):
        rule = _json(values["rule"])
        rule = rule if isinstance(rule, dict) else {"kind": values["rule"]}
        try:
            rule_of(Criterion(text="Any", points=1, rule=rule))
            row["rule"] = rule
        except Refusal as refusal:
            unread("rule", f"cannot be used, so a judge checks it. {refusal.message.rstrip('.')}")
    return row


def _items(cell: str, name: str) -> list[str]:
    listed = _json(cell)
    if isinstance(listed, list) and all(isinstance(item, str) for item in listed):
        return listed
    if name == "scale" and re.fullmatch(r"yes\s*(/|or)\s*no|binary", cell, re.IGNORECASE):
        return []
    mark = next((mark for mark in ("\n", *_LIST_MARKS[name]) if mark in cell), "\n")
    return [item.strip() for item in cell.split(mark) if item.strip()]


def _list_cell(items: Sequence[str], name: str) -> str:
    plain = "\n".join(items)
    return plain if _items(plain, name) == list(items) else json.dumps(items, ensure_ascii=False)


def _json(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return None


def _escaped(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
