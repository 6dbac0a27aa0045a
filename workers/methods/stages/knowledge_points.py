from collections.abc import Iterator
from typing import Literal

import regex
from pydantic import Field

from rewards.registry import LONG_TEXT, Needs
from rewards.types import REFERENCE, Completion, Example, Message
from workers.hints import HINTS, hints_in
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench, Sampled
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, Shape
from workers.rows import CAME_FROM, changed, origins, question_in, text_in

_BULLET = regex.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


class KnowledgePoints(MakesData, ReadsModel, ReadsData):
    """Has the model list the facts behind each worked solution, as `hints`, and drops any that tell the answer.

    A row that already has hints keeps them, less any that hold its reference. Wire in a strong model to write them.
    """

    title = "Write hints"
    paper = "KnowRL, arXiv:2604.12627"

    kind: Literal["knowledge_points"] = "knowledge_points"
    column: str = Field("solution", title="Solutions' column", min_length=1)
    most: int = Field(6, title="Most hints for a prompt", description="The search can double with each.", ge=1, le=10)
    max_new_tokens: int = Field(256, title="Max new tokens", ge=1, le=1_000_000)
    instruction: str = Field(
        "List the facts and methods that this solution relies on, one to a line. Do not give the answer.",
        title="Instruction",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )

    def needs(self) -> Needs:
        return Needs(frozenset({REFERENCE}), one_of=(self.column, HINTS))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(HINTS, replies=shape.replies)

    def perform(self, bench: Bench) -> Iterator[Example]:
        rows = bench.rows()
        hints = list(map(hints_in, rows))
        lacking = [at for at, row in enumerate(rows) if not hints[at] and (text_in(row, self.column) or "").strip()]
        if lacking:
            requests, greedy = [self._request(rows[at]) for at in lacking], Sample(samples=1, temperature=0)
            written = bench.sample(requests, greedy, scored=False, max_new_tokens=self.max_new_tokens)
            for at, replies in zip(lacking, written, strict=True):
                hints[at] = _points_in(replies[0]) if replies else []
        safe = [[hint for hint in own if not _tells(hint, row)] for row, own in zip(rows, hints, strict=True)]
        bench.note("Prompts that it wrote hints for", len(lacking))
        bench.note("Hints that told the answer", sum(map(len, hints)) - sum(map(len, safe)))
        bench.note("Prompts with no hint", safe.count([]))
        return (changed(row, **{HINTS: own[: self.most]}) for row, own in zip(rows, safe, strict=True))

    def _request(self, row: Example) -> Example:
        text = f"Problem:\n{question_in(row)}\n\nSolution:\n{text_in(row, self.column)}\n\n{self.instruction}"
        return Example(prompt=(Message(role="user", content=text),), fields={CAME_FROM: origins(row)})


def _points_in(reply: Sampled) -> list[str]:
    """Where it wrote a list, only the list. The last line of a reply that was cut off is unfinished."""
    lines = [
        line for line in Completion(reply.text).answer.splitlines()[: -1 if reply.cut_off else None] if line.strip()
    ]
    return list(dict.fromkeys(_BULLET.sub("", line).strip() for line in list(filter(_BULLET.match, lines)) or lines))


def _tells(hint: str, row: Example) -> bool:
    answer = (row.reference or "").strip().rstrip(".")
    return bool(answer and regex.search(rf"(?i)(?<!\w|\d\.){regex.escape(answer)}(?!\w|\.\d)", hint))
