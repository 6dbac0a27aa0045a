import re
import statistics
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from rewards.component import LIKELIHOOD, Component
from rewards.context import StepContext
from rewards.listed import listed
from rewards.policy import Conversation
from rewards.registry import Needs
from rewards.types import CompletionGroup, Example, Message, Score

_MESSAGES = TypeAdapter(list[Message])


class PromptDependence(Component):
    """How much likelier the model finds its reply with a part of the prompt, such as its constraints, than without.

    The score is the mean over the reply's tokens of ln π(token | prompt) − ln π(token | stripped prompt), under the
    present weights, kept within the limit. That takes two passes with no gradient. Merely repeating the part raises it,
    so give it a small weight beside a term that checks the task. An empty reply scores 0 at most.

    The column holds the text to remove, as one passage, a passage to a line, or a list. Each must be in the prompt,
    whatever its letter case and spacing, or the example is unscored. Or the column holds the stripped prompt: a text in
    place of the user's last message, or a whole list of messages. Outside a run the term does not apply.
    """

    title = "Dependence on part of the prompt"
    family = LIKELIHOOD

    kind: Literal["prompt_dependence"] = "prompt_dependence"
    column: str = Field("constraints", title="Column", description="It says what to leave out.", min_length=1)
    column_holds: Literal["text_to_remove", "stripped_prompt"] = Field(
        "text_to_remove", title="The column holds", description="The part itself, or the prompt without it."
    )
    limit: float = Field(1.0, title="Limit", description="The score stays within this much of 0.", gt=0)

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column}), policy=True)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        assert context.policy
        stripped = [self.stripped(group.example) for group in groups]
        usable = [(group, bare) for group, bare in zip(groups, stripped, strict=True) if not isinstance(bare, Score)]
        whole = context.policy.logprobs([(one.example.prompt, reply) for one, _ in usable for reply in one.completions])
        without = context.policy.logprobs([(bare, reply) for one, bare in usable for reply in one.completions])
        gaps = (statistics.fmean(first) - statistics.fmean(other) for first, other in zip(whole, without, strict=True))
        return [
            [bare if isinstance(bare, Score) else self._score(next(gaps), reply.answer) for reply in group.completions]
            for group, bare in zip(groups, stripped, strict=True)
        ]

    def _score(self, gap: float, answer: str) -> Score:
        value = min(max(gap, -self.limit), self.limit)
        if not answer.strip():
            return Score(min(value, 0.0), "The reply is empty, so it depends on nothing.")
        return Score(value, f"With “{self.column}”, its log-probability changes by {gap:+.3f} a token.")

    def stripped(self, example: Example) -> Conversation | Score:
        """A score in place of the prompt where there is none to compare with."""
        cell = _listed(example.value(self.column))
        if cell is None:
            return Score.unscored(f"This example has no “{self.column}”.")
        if not (cell.strip() if isinstance(cell, str) else cell):
            return Score.not_applicable(f"This example's “{self.column}” is empty.")
        if self.column_holds == "text_to_remove":
            return self._without(example.prompt, cell)
        if isinstance(cell, str):
            last = max((at for at, message in enumerate(example.prompt) if message.role == "user"), default=0)
            return [*example.prompt[:last], Message(role="user", content=cell), *example.prompt[last + 1 :]]
        try:
            return _MESSAGES.validate_python(cell)
        except ValidationError:
            return Score.unscored(f"This example's “{self.column}” is neither text nor a list of messages.")

    def _without(self, prompt: Conversation, cell: Any) -> Conversation | Score:
        def is_there(passage: str) -> bool:
            return any(_pattern(passage).search(message.content) for message in prompt)

        passages = [str(each) for each in (cell if isinstance(cell, list) else [cell]) if str(each).strip()]
        passages = [line for each in passages for line in ([each] if is_there(each) else each.splitlines())]
        passages = sorted(filter(str.strip, passages), key=len, reverse=True)
        if missing := next((passage for passage in passages if not is_there(passage)), None):
            return Score.unscored(f"“{missing[:100]}”, from “{self.column}”, is not in this example's prompt.")
        messages = []
        for message in prompt:
            content = message.content
            for passage in passages:
                content = _pattern(passage).sub("", content)
            if content == message.content:
                messages.append(message)
            elif content.strip() or message.role != "system":
                messages.append(message.model_copy(update={"content": content.strip()}))
        return messages or [Message(role="user", content="")]


def _listed(cell: Any) -> Any:
    """A text stays one, unless it spells a list."""
    is_spelt = isinstance(cell, str) and cell.lstrip().startswith("[") and listed(cell) != [cell]
    return listed(cell) if is_spelt else cell


def _pattern(passage: str) -> re.Pattern[str]:
    """With any bullet before it and spaces after. It does not match inside a word of a script that has spaces."""
    words = r"\s+".join(map(re.escape, passage.split()))
    joined = r"(?<=[a-z0-9])[a-z0-9]"
    return re.compile(rf"(?:^[ \t]*(?:[-*•]|\d+[.)])[ \t]+)?(?!{joined}){words}(?!{joined})[ \t]*(?:\n)?", re.I | re.M)
