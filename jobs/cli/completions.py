"""Reads the rows that `gradeloop score` is given: each an example and the completion to score."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rewards.refusals import Refusal, suggestion
from rewards.spec import RewardSpec
from rewards.types import PROMPT, REFERENCE, RUBRIC, Completion, Example
from webapp.importers.opening import Reading, Rejected

COMPLETION = "completion"
_COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Row:
    example: Example
    completion: Completion


def rows_in(reading: Reading) -> Iterator[Row | str]:
    """One for each row of the file. A row that cannot be scored gives the reason."""
    for example in reading.rows():
        if isinstance(example, Rejected):
            yield f"{example.place}: {example.reason}"
        elif (text := _reply(example)) is None:
            yield f"This row has no “{COMPLETION}”."
        else:
            yield Row(example, Completion(text))


def require_columns(reading: Reading, reward: RewardSpec, source: str) -> None:
    """Refuses if no row has something that scoring needs. It reads only as far as it must to know."""
    wanted = {(term.name, columns): term for term in reward.terms for columns in term.needs().alternatives()}
    asked_for = set()
    has_completion = has_example = False
    for example in reading.rows():
        if isinstance(example, Rejected):
            continue
        has_example = True
        has_completion = has_completion or example.value(COMPLETION) is not None
        for need, term in list(wanted.items()):
            if term.applies_to(example):
                asked_for.add(need)
                if any(example.column(column) is not None for column in need[1]):
                    del wanted[need]
        if has_completion and not wanted:
            return
    faults = [_lack(*need, reading, source) for need in wanted if need in asked_for]
    if has_example and not has_completion:
        faults.append(f"No row of {source} has “{COMPLETION}”, which holds the text to score.")
    if faults:
        shown = ", ".join(f"“{column[:60]}”" for column in reading.column_names[:_COLUMNS_SHOWN])
        more = ", …" if len(reading.column_names) > _COLUMNS_SHOWN else "."
        raise Refusal(f"{' '.join(faults)} Its columns are {shown}{more}")


def _lack(term: str, columns: tuple[str, ...], reading: Reading, source: str) -> str:
    names = " or ".join(f"“{column}”" for column in columns)
    hint = suggestion(columns[0], set(reading.column_names) - set(columns))
    if columns[0] in (PROMPT, REFERENCE, RUBRIC):
        hint = f" Say which column holds it with --map {columns[0]}=COLUMN."
    return f"The term “{term}” reads {names}, which no row of {source} has.{hint}"


def _reply(example: Example) -> str | None:
    match example.value(COMPLETION):
        case [*_, {"role": _} as message] | ({"role": _} as message):  # A conversation ends with the reply.
            return _written(message)
    return example.column(COMPLETION)


def _written(message: dict[str, Any]) -> str:
    """A message as a policy would have written it."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in content)
    calls = message.get("tool_calls")
    functions = [call.get("function", call) for call in calls if isinstance(call, dict)] if type(calls) is list else []
    return str(content) + "".join(f"<tool_call>{json.dumps(function)}</tool_call>" for function in functions)
