from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal

import regex
from pydantic import Field

from rewards.registry import LONG_TEXT, Needs
from rewards.types import PROMPT, Completion, Example, Message
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, Shape
from workers.rows import CAME_FROM, VERIFIED, one_per_prompt, origins, prompt_key

_ROLE = Message(role="system", content="You write questions.")
_LABEL = regex.compile(r"^\W*(?:new\s+)?question(?:\s+\d+)?\W*?:[*_]*\s*", regex.IGNORECASE | regex.MULTILINE)
_ANSWER = regex.compile(r"^\W*(?:answer|solution)\W*?:", regex.IGNORECASE | regex.MULTILINE)


class GeneratePrompts(MakesData, ReadsModel, ReadsData):
    """Has the model write new questions, each after seeing a few verified ones. They come with no reference.

    A new prompt keeps the system message of its first example. One that was cut off, or that is not new, is dropped.
    """

    title = "Generate new prompts"
    paper = "CoAct"

    kind: Literal["generate_prompts"] = "generate_prompts"
    count: int = Field(2000, title="Questions to write", description="Fewer remain once copies are dropped.", ge=0)
    examples: int = Field(3, title="Examples for each", ge=1, le=64)
    temperature: float = Field(0.5, title="Temperature", ge=0, le=5)
    max_new_tokens: int = Field(128, title="Max new tokens", description="For a question.", ge=1, le=1_000_000)
    verified_only: bool = Field(
        True, title="Only verified rows are examples", description=f"Those whose “{VERIFIED}” column is true."
    )
    instruction: str = Field(
        "Write a question.",
        title="Instruction",
        description="Each example is shown as the model's own reply to this.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )

    def needs(self) -> Needs:
        return Needs(frozenset({VERIFIED} if self.verified_only else ()))

    def gives(self, shape: Shape) -> Shape:
        return Shape(frozenset({PROMPT, "messages"}))

    def perform(self, bench: Bench) -> Iterator[Example]:
        rows = bench.rows()
        pool = one_per_prompt(row for row in rows if not self.verified_only or _is_verified(row))
        bench.note("Examples to draw on", len(pool))
        if not (pool and self.count):
            return
        shown = [bench.random.sample(pool, min(self.examples, len(pool))) for _ in range(self.count)]
        sampling = Sample(samples=1, temperature=self.temperature)
        groups = bench.sample(
            list(map(self._request, shown)), sampling, scored=False, max_new_tokens=self.max_new_tokens
        )

        seen = {prompt_key(row) for row in (*rows, *bench.earlier_rows())}
        unusable = copies = 0
        for examples, group in zip(shown, groups, strict=True):
            question = question_from(group[0].text) if group and not group[0].cut_off else ""
            system = (message for message in examples[0].prompt if message.role == "system")
            row = Example(
                prompt=(*system, Message(role="user", content=question)), fields={CAME_FROM: origins(*examples)}
            )
            if not question:
                unusable += 1
            elif prompt_key(row) in seen:
                copies += 1
            else:
                seen.add(prompt_key(row))
                yield row
        bench.note("Empty or cut off", unusable)
        bench.note("Copies", copies)

    def _request(self, examples: Sequence[Example]) -> Example:
        """As earlier turns: given the questions in one message, a small model answers them instead."""
        asking = Message(role="user", content=self.instruction)
        turns = ((asking, Message(role="assistant", content=example.prompt[-1].content)) for example in examples)
        return Example(prompt=(_ROLE, *chain.from_iterable(turns), asking), fields={CAME_FROM: origins(*examples)})


def question_from(reply: str) -> str:
    """The first question, less any words of introduction, its label, and an answer that was not asked for."""
    text = Completion(reply).answer
    parts = _LABEL.split(text)
    return str(_ANSWER.split(parts[1] if len(parts) > 1 else text)[0].strip())


def _is_verified(row: Example) -> bool:
    return (row.column(VERIFIED) or "").strip().casefold() in ("true", "yes", "1")
