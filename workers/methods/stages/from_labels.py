from typing import Annotated, ClassVar, Literal

from pydantic import Field

from rewards.types import PROMPT, Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import Product, ReadsLabels, Shape
from workers.rows import LABELLED_BY, by_prompt


class FromLabels(ReadsLabels):
    """A stage that turns all the labels so far into rows."""

    family = "Experts"
    form: ClassVar[Literal["pairs", "demonstrations"]]
    columns: ClassVar[tuple[str, ...]]

    queues: tuple[Annotated[int, Field(ge=1)], ...] = Field(
        (),
        title="Queues",
        description="Optional. Existing queues to read, in place of a stage's.",
        json_schema_extra={"widget": "queues"},
    )

    @property
    def reads(self) -> tuple[Product, ...]:
        return () if self.queues else ("labels",)

    def gives(self, shape: Shape) -> Shape:
        return Shape(frozenset({PROMPT, "messages", LABELLED_BY, *self.columns}))

    def perform(self, bench: Bench) -> list[Example]:
        rows = bench.labelled_rows(self.form, self.queues)
        bench.note(self.form.capitalize(), len(rows))
        bench.note("Prompts", len(by_prompt(rows)))
        return rows
