from collections import defaultdict
from typing import Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import by_prompt, prompt_key


class Draw(MakesData, ReadsData):
    """Takes some prompts at random, with all their rows. Each round takes those that have been drawn least."""

    title = "Draw prompts"

    kind: Literal["draw"] = "draw"
    count: int = Field(256, title="Prompts", description="With a column, so many for each of its values.", ge=1)
    column: str = Field("", title="For each value of", description="Optional. A column, such as a tier or a task.")
    leave_out: tuple[str, ...] = Field((), title="Leave out", description="Values that are never drawn.")

    def needs(self) -> Needs:
        return Needs(frozenset({self.column} - {""}))

    def check(self, shape: Shape) -> None:
        if self.leave_out and not self.column:
            raise Refusal("Name the column that has these values.", "column")

    def perform(self, bench: Bench) -> list[Example]:
        groups = by_prompt(bench.rows())
        rows_drawn: dict[str, int] = defaultdict(int)
        for row in bench.earlier_rows():
            rows_drawn[prompt_key(row)] += 1
        bench.random.shuffle(groups)
        groups.sort(key=lambda group: rows_drawn[prompt_key(group[0])] / len(group))

        by_value: dict[str, list[list[Example]]] = defaultdict(list)
        for group in groups:
            by_value[(group[0].column(self.column) or "") if self.column else ""].append(group)
        if unknown := [value for value in self.leave_out if value not in by_value]:
            bench.note("Left out, but not found", ", ".join(unknown))
        drawn = [
            group for value in sorted(by_value.keys() - set(self.leave_out)) for group in by_value[value][: self.count]
        ]
        bench.note("Prompts drawn", len(drawn))
        bench.note("Drawn in an earlier round too", sum(bool(rows_drawn[prompt_key(group[0])]) for group in drawn))
        return [row for group in drawn for row in group]
