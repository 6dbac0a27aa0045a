"""What a model adds to a run as it trains. Each addition is numbered, checkpointed, and may wait for an expert."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from rewards.criteria import Criterion
from rewards.types import Example, Message

# requirement: `text` is appended to the example's prompt, and `criteria` to its rubric.
# criteria: `criteria` check replies to the example.
# lesson: `text` was learned from the example, and goes into later prompts.
# sample: `turns` carry the example's conversation on, which makes one more example to train on.
AdditionKind = Literal["requirement", "criteria", "lesson", "sample"]


class Content(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: AdditionKind
    text: str = ""
    criteria: tuple[Criterion, ...] = ()
    turns: tuple[Message, ...] = ()


class Addition(Content):
    # From its example and content, so that a decision holds for the very words that were read, even where a step is
    # done again and the model then writes others.
    key: str
    example: int
    version: int  # From 1, for each example.
    step: int
    held: bool


class Decision(BaseModel):
    approved: bool
    from_step: int


class AdditionLog(BaseModel):
    """The state that a checkpoint holds."""

    holding: bool = False
    by_example: dict[int, list[Addition]] = {}
    decisions: dict[str, Decision] = {}


class Additions:
    """`context.additions`. An example is named by its index: `Prompt.index`, or `CompletionGroup.index` in a term."""

    def __init__(self, log: AdditionLog, step: int) -> None:
        self._log = log
        self._step = step

    def propose(
        self,
        example: int,
        kind: AdditionKind,
        text: str = "",
        criteria: Sequence[Criterion] = (),
        turns: Sequence[Message] = (),
    ) -> Addition | None:
        """None if the example has had this very addition. Use what it returns only if it `is_in_effect`."""
        content = Content(kind=kind, text=text, criteria=tuple(criteria), turns=tuple(turns))
        key = hashlib.sha256(f"{example} {content.model_dump_json(exclude_defaults=True)}".encode()).hexdigest()[:32]
        earlier = self._log.by_example.setdefault(example, [])
        if any(one.key == key for one in earlier):
            return None
        place = {"example": example, "version": earlier[-1].version + 1 if earlier else 1, "step": self._step}
        earlier.append(Addition.model_validate(dict(content) | place | {"key": key, "held": self._log.holding}))
        return earlier[-1]

    def proposed(self, example: int | None = None, kind: AdditionKind | None = None) -> list[Addition]:
        """Oldest first, whatever has become of them. With no example, those of every example."""
        lists = self._log.by_example.values() if example is None else [self._log.by_example.get(example, [])]
        found = (one for each in lists for one in each if kind in (None, one.kind))
        return sorted(found, key=lambda one: (one.step, one.example, one.version))

    def in_effect(self, example: int | None = None, kind: AdditionKind | None = None) -> list[Addition]:
        return [one for one in self.proposed(example, kind) if self.is_in_effect(one)]

    def waiting(self, example: int | None = None, kind: AdditionKind | None = None) -> list[Addition]:
        return [one for one in self.proposed(example, kind) if one.held and one.key not in self._log.decisions]

    def is_in_effect(self, addition: Addition) -> bool:
        decision = self._log.decisions.get(addition.key)
        return decision.approved if decision else not addition.held


def extended(example: Example, additions: Iterable[Content]) -> Example:
    """With these additions, in order. What it had stays as it was, at the start."""
    prompt, rubric = example.prompt, example.rubric
    for addition in additions:
        prompt = (*with_paragraph(prompt, addition.text), *addition.turns)
        rubric += tuple(criterion for criterion in addition.criteria if criterion not in rubric)
    return example.model_copy(update={"prompt": prompt, "rubric": rubric})


def with_paragraph(prompt: tuple[Message, ...], text: str) -> tuple[Message, ...]:
    """It ends the user's last turn, since many chat templates refuse two turns of one role in a row."""
    if not text:
        return prompt
    last = max((place for place, message in enumerate(prompt) if message.role == "user"), default=None)
    if last is None:
        return (*prompt, Message(role="user", content=text))
    longer = prompt[last].model_copy(update={"content": f"{prompt[last].content}\n\n{text}"})
    return (*prompt[:last], longer, *prompt[last + 1 :])
