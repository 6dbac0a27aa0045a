from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from rewards.registry import Needs
from rewards.types import Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import (
    CAME_FROM,
    COMPLETION,
    REJECTED,
    REPLY_COLUMNS,
    changed,
    origins,
    prompt_key,
    question_in,
    reply_in,
    text_in,
)


class Deduplicate(MakesData, ReadsData):
    """Keeps the first of each set of rows that are the same, or nearly so. Spacing and letter case do not count.

    Near copies have the same system message, and by default the same reference: sums a digit apart are not copies.
    """

    title = "Deduplicate"

    kind: Literal["deduplicate"] = "deduplicate"
    by: Literal["prompt", "prompt_and_reply"] = Field(
        "prompt", title="Compare", description="By prompt alone, one row is left of each, however many replies it had."
    )
    near: bool = Field(True, title="Also near copies")
    similarity: float = Field(
        0.8, title="Near from", description="The share of runs of five characters that two texts share.", ge=0.5, le=1
    )
    same_reference: bool = Field(
        True, title="Near copies need the same reference", description="Turn this off if references are free text."
    )

    def needs(self) -> Needs:
        return Needs(one_of=REPLY_COLUMNS if self.by == "prompt_and_reply" else ())

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(replies=1 if self.by == "prompt" or shape.replies == 1 else None)

    def perform(self, bench: Bench) -> Iterator[Example]:
        held = list(bench.earlier_rows()) if self.accumulate else []
        rows = [*held, *bench.rows()]
        exact = self._exact_originals(rows)
        originals = self._near_originals(rows, exact) if self.near else exact
        new = range(len(held), len(rows))
        copies: dict[int, list[Example]] = defaultdict(list)
        for at in new:
            if originals[at] >= len(held):
                copies[originals[at]].append(rows[at])

        exact_copies = sum(exact[at] != at for at in new)
        bench.note("Rows kept", len(copies))
        bench.note("Exact copies", exact_copies)
        if self.near:
            bench.note("Near copies", len(new) - len(copies) - exact_copies)
        return (changed(same[0], **{CAME_FROM: origins(*same)}) for same in copies.values())

    def _exact_originals(self, rows: Sequence[Example]) -> list[int]:
        first: dict[tuple[str, ...], int] = {}
        return [first.setdefault((prompt_key(row), *self._reply(row)), at) for at, row in enumerate(rows)]

    def _near_originals(self, rows: Sequence[Example], exact: Sequence[int]) -> list[int]:
        from workers.near_copies import originals  # It loads numpy, and the web process imports every stage.

        distinct = sorted(set(exact))
        texts = [(_folded(question_in(rows[at])), *self._reply(rows[at])) for at in distinct]
        found = originals(texts, [self._family(rows[at]) for at in distinct], self.similarity)
        original = {at: distinct[position] for at, position in zip(distinct, found, strict=True)}
        return [original[at] for at in exact]

    def _reply(self, row: Example) -> tuple[str, ...]:
        """A pair's two replies count as one text."""
        if self.by == "prompt":
            return ()
        rejected = text_in(row, REJECTED) if text_in(row, COMPLETION) is None else None
        return ("\n".join(_folded(text) for text in (reply_in(row), rejected) if text is not None),)

    def _family(self, row: Example) -> tuple[str, ...]:
        """What near copies must have exactly in common."""
        reference = (row.reference or "") if self.same_reference else ""
        system = (message.content for message in row.prompt if message.role == "system")
        return tuple(map(_folded, (reference, *system)))


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()
