from typing import Literal

from pydantic import Field

from rewards.answers.statements import TAGGED
from rewards.programs.extraction import marked_blocks
from rewards.programs.term import ProgramComponent
from rewards.registry import Needs
from rewards.types import Completion, Example, Score


class CodeFence(ProgramComponent):
    """1 if the answer has a block of code that is fenced, marked with the right language and closed. Otherwise 0.

    An empty block does not count, nor does one in the reasoning. Nothing is run.
    """

    title = "Fenced code"
    can_be_rule = True

    kind: Literal["code_fence"] = "code_fence"
    in_answer_tags: bool = Field(
        False, title="Inside <answer> tags", description="A block elsewhere then does not count."
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.language_column} - {""}))

    def score(self, example: Example, completion: Completion) -> Score:
        language = self.language_of(example)
        parts = TAGGED.findall(completion.answer) if self.in_answer_tags else [completion.answer]
        blocks = [block for part in parts for block in marked_blocks(part, language)]
        if any(block.closed for block in blocks):
            return Score(1.0, f"It has a block marked as {language.title}.")
        where = " inside <answer> tags" if self.in_answer_tags else ""
        return Score(0.0, "Its block is never closed." if blocks else f"No block{where} is marked as {language.title}.")
