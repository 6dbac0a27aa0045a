import re
from itertools import pairwise
from typing import Literal

from pydantic import Field

from rewards.answers.orderings import grades_in
from rewards.listed import listed
from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.templates import MissingFromExample
from rewards.types import REFERENCE, Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import CHOSEN, OF_ONE_REPLY, REJECTED, changed

BEST_POSITION = "best_position"

_MARKER = re.compile(r"(?m)^[ \t]*(?:[\[(](\d{1,9})[\])][.:]?|(\d{1,9})[.):])[ \t]+")
# They were written for the old order.
_STALE = (*OF_ONE_REPLY, CHOSEN, REJECTED, REFERENCE)


class ShuffleItems(MakesData, ReadsData):
    """Puts each prompt's numbered items in a new order, with their grades, so that position tells a ranker nothing.

    It writes `best_position`, the new place of the best item. An evaluation by that column shows position bias.
    """

    title = "Shuffle items"

    kind: Literal["shuffle_items"] = "shuffle_items"
    column: str = Field(
        "relevance", title="Grades' column", description="A list with a grade for each item.", min_length=1
    )
    also: tuple[str, ...] = Field((), title="Also reorder", description="Other columns that list one value an item.")
    copies: int = Field(1, title="Orders for each prompt", description="Each is a row.", ge=1, le=100)
    drop_uniform: bool = Field(
        True, title="Drop lists whose grades are all equal", description="No order of them is better than another."
    )

    def needs(self) -> Needs:
        return Needs(frozenset({self.column, *self.also}))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(BEST_POSITION, without=_STALE)

    def perform(self, bench: Bench) -> list[Example]:
        shuffled, dropped = [], 0
        for number, row in enumerate(bench.rows(), start=1):
            try:
                grades = grades_in(row, self.column)
                if self.drop_uniform and len(set(grades)) == 1:
                    dropped += 1
                    continue
                orders = [bench.random.sample(range(len(grades)), len(grades)) for _ in range(self.copies)]
                shuffled += [self._reordered(row, grades, order) for order in orders]
            except MissingFromExample as error:
                raise Refusal(f"Row {number:,}: {error}") from None
        bench.note("Rows written", len(shuffled))
        bench.note("Dropped, as all their grades are equal", dropped)
        return shuffled

    def _reordered(self, row: Example, grades: list[float], order: list[int]) -> Example:
        lists = {self.column: grades} | {column: listed(row.value(column)) for column in self.also}
        for column, values in lists.items():
            if len(values) != len(order):
                raise MissingFromExample(f"Its “{column}” lists {len(values)} values, for {len(order)} items.")
        lists = {column: [values[old] for old in order] for column, values in lists.items()}
        best = lists[self.column].index(max(grades)) + 1
        for at, message in reversed(list(enumerate(row.prompt))):
            if spans := _items(message.content, len(order)):
                rewritten = message.model_copy(update={"content": _rearranged(message.content, spans, order)})
                prompt = (*row.prompt[:at], rewritten, *row.prompt[at + 1 :])
                moved = row.model_copy(update={"prompt": prompt, "reference": None})
                return changed(moved, without=_STALE, **lists, **{BEST_POSITION: best})
        raise MissingFromExample(f"Its prompt has no list numbered 1 to {len(order)}, in lines such as “1. Kettle”.")


def _items(text: str, count: int) -> list[tuple[int, int]]:
    """Where the words of each item stand, in the last list of that length."""
    runs: list[list[re.Match[str]]] = []
    for marker in _MARKER.finditer(text):
        if (number := int(marker[1] or marker[2])) == 1:
            runs.append([marker])
        elif runs and number == len(runs[-1]) + 1:
            runs[-1].append(marker)
    if not (markers := next((run for run in reversed(runs) if len(run) == count), None)):
        return []
    items = [text[one.end() : following.start()].rstrip() for one, following in pairwise(markers)]
    # Words may follow the list. Its last item is one line if the others are, and otherwise ends at a blank line.
    end = r"\r?\n\s*?\n" if any("\n" in item for item in items) else r"\n"
    items.append(re.split(end, text[markers[-1].end() :], maxsplit=1)[0].rstrip())
    return [(marker.end(), marker.end() + len(item)) for marker, item in zip(markers, items, strict=True)]


def _rearranged(text: str, spans: list[tuple[int, int]], order: list[int]) -> str:
    parts, position = [], 0
    for (start, end), old in zip(spans, order, strict=True):
        parts += [text[position:start], text[slice(*spans[old])]]
        position = end
    return "".join(parts) + text[position:]
