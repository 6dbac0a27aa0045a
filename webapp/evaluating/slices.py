"""Means over parts of the examples: by the values of their columns, and by their criteria."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean, quantiles
from typing import Any, Literal

from rewards.aggregation import is_passed
from rewards.components.rubric import RubricScore
from rewards.criteria import Criterion
from rewards.spec import RewardSpec
from webapp.evaluating.answers import Answered
from webapp.evaluating.summary import MOST_EXAMPLES_LISTED, Slice, Slicing
from webapp.statistics.means import mean_score

_MOST_COLUMNS, _MOST_SLICES, _MOST_NUMBERS = 12, 60, 12
_LONGEST_VALUE, _LONGEST_CRITERION = 100, 400
_NO_VALUE = "(none)"

Scores = dict[int, float]  # By example.


class ColumnSlices:
    """A column of lists holds tags. Any other is used if its values repeat, or are numbers that can be ranged."""

    def __init__(self) -> None:
        self._scores: Scores = {}
        self._values: dict[str, dict[str, Scores]] = defaultdict(lambda: defaultdict(dict))
        self._tagged: set[str] = set()
        self._prose: set[str] = set()

    def add(self, answered: Answered, score: float) -> None:
        self._scores[answered.index] = score
        for name, cell in _cells(answered.example.fields):
            if isinstance(cell, list):
                self._tagged.add(name)
            elif name.casefold() == "tags" and isinstance(cell, str):  # As a spreadsheet holds them.
                self._tagged.add(name)
                cell = cell.replace(";", ",").split(",")
            values = cell if isinstance(cell, list) else [cell]
            if any(isinstance(value, list | dict) or len(str(value)) > _LONGEST_VALUE for value in values):
                self._prose.add(name)
                self._values.pop(name, None)
            elif name not in self._prose:
                for value in filter(None, map(_label, values)):
                    self._values[name][value][answered.index] = score

    def slicings(self) -> list[Slicing]:
        usable = {name: parts for name, values in self._values.items() if (parts := self._parts(name, values))}
        names = sorted(usable, key=lambda name: (name not in self._tagged, len(usable[name])))[:_MOST_COLUMNS]
        return [_slicing("tag" if name in self._tagged else "column", name, usable[name]) for name in names]

    def _parts(self, name: str, values: Mapping[str, Scores]) -> dict[str, Scores]:
        numbers = {value: _number(value) for value in values}
        are_numbers = name not in self._tagged and all(map(math.isfinite, numbers.values()))
        repeat = 2 * len(values) <= max(sum(map(len, values.values())), 4)
        if are_numbers and len(values) > _MOST_NUMBERS and not _is_an_id(name):
            parts = _quarters({index: numbers[value] for value in values for index in values[value]}, self._scores)
        elif repeat or (name in self._tagged and "tag" in name.casefold()):
            order = sorted(values, key=numbers.__getitem__) if are_numbers else sorted(values, key=str.casefold)
            parts = {value: values[value] for value in order}
        else:
            return {}
        placed = {index for scores in parts.values() for index in scores}
        if rest := {index: score for index, score in self._scores.items() if index not in placed}:
            parts[_NO_VALUE] = rest
        return parts if len(parts) > 1 else {}


class CriterionSlices:
    """A criterion that is bad to meet is passed by not meeting it."""

    def __init__(self, reward: RewardSpec) -> None:
        self._terms = {term.name: term for term in reward.terms if isinstance(term, RubricScore)}
        self._by_text: dict[str, Scores] = defaultdict(dict)
        self._by_tag: dict[str, Scores] = defaultdict(dict)

    def add(self, answered: Answered) -> None:
        by_text, by_tag = defaultdict(list), defaultdict(list)
        for criterion, passed in self._outcomes(answered):
            by_text[f"Avoids: {criterion.text}" if criterion.polarity == "bad" else criterion.text].append(passed)
            for tag in criterion.tags:
                by_tag[tag].append(passed)
        for found, kept in ((by_text, self._by_text), (by_tag, self._by_tag)):
            for label, outcomes in found.items():
                kept[label][answered.index] = fmean(outcomes)

    def slicings(self) -> list[Slicing]:
        """Criteria that belong to one example each are many, and say something only through their tags."""
        shared = {text: scores for text, scores in self._by_text.items() if len(scores) > 1}
        criteria = self._by_text if len(self._by_text) <= _MOST_SLICES else shared
        found = [
            _slicing("criterion", "Criterion", criteria, len(self._by_text) - len(criteria)),
            _slicing("criterion_tag", "Criterion tag", dict(sorted(self._by_tag.items()))),
        ]
        return [slicing for slicing in found if slicing.slices]

    def _outcomes(self, answered: Answered) -> Iterator[tuple[Criterion, bool]]:
        criteria = {
            (name, criterion.text): criterion
            for name, term in self._terms.items()
            for criterion in term.criteria_for(answered.example)
        }
        for answer, _ in answered.scored:
            for term in answer.terms:
                for verdict in term.get("verdicts", ()):
                    criterion = criteria.get((term["name"], verdict["criterion"]))
                    if criterion and verdict["probability"] is not None:
                        yield criterion, is_passed(criterion, verdict["probability"])


def _slicing(
    by: Literal["tag", "column", "criterion", "criterion_tag"], name: str, parts: Mapping[str, Scores], omitted: int = 0
) -> Slicing:
    largest = set(heapq.nlargest(_MOST_SLICES, parts, key=lambda label: len(parts[label])))
    slices = [
        Slice(
            label=label[:_LONGEST_CRITERION],
            mean=mean_score(list(scores.values())),
            lowest=heapq.nsmallest(MOST_EXAMPLES_LISTED, scores, key=scores.__getitem__),
        )
        for label, scores in parts.items()
        if label in largest
    ]
    return Slicing(by=by, name=name, slices=slices, left_out=omitted + len(parts) - len(slices))


def _cells(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """With the keys of a column such as “metadata” as columns of their own."""
    for name, cell in fields.items():
        if isinstance(cell, dict):
            yield from ((f"{name}.{key}", value) for key, value in cell.items())
        else:
            yield name, cell


def _label(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value).strip()


def _number(value: str) -> float:
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def _is_an_id(name: str) -> bool:
    return name.casefold().replace(".", "_").replace(" ", "_").rpartition("_")[2] in ("id", "idx", "index", "key")


def _quarters(numbers: Mapping[int, float], scores: Scores) -> dict[str, Scores]:
    cuts = quantiles(numbers.values(), n=4, method="inclusive")
    quarters: dict[int, list[int]] = defaultdict(list)
    for index in sorted(numbers, key=numbers.__getitem__):
        quarters[sum(numbers[index] > cut for cut in cuts)].append(index)
    return {
        " to ".join(dict.fromkeys(f"{numbers[end]:.10g}" for end in (held[0], held[-1]))): {
            index: scores[index] for index in held
        }
        for held in quarters.values()
    }
