"""An episode's turns, as judges and experts are shown them: the words alone, with no reward or note."""

from collections.abc import Sequence

from rewards.sections import without_sections
from rewards.types import Completion, Message

_SPEAKERS = {"assistant": "Assistant", "tool": "Result of a tool", "user": "Other side"}


def shown_turn(speaker: str, text: str, tool_results: Sequence[str] = ()) -> Message:
    role = speaker if speaker in _SPEAKERS else "user"
    return Message(role=role, content="\n".join(tool_results) if tool_results else text)


def as_transcript(turns: Sequence[Message]) -> str:
    return "\n\n".join(f"{_SPEAKERS[turn.role]}: {turn.content}" for turn in turns)


def earlier_answers(completion: Completion) -> list[Message]:
    """The turns before it, less the model's reasoning, which no reward reads."""
    return [
        Message(role=turn.role, content=Completion(turn.content).answer) if turn.role == "assistant" else turn
        for turn in completion.earlier
    ]


def whole_episode(completion: Completion, hidden_tags: Sequence[str] = ()) -> str:
    """For comparing episodes, which share only their prompt. A single reply is just its answer."""
    turns = [*earlier_answers(completion), Message(role="assistant", content=completion.answer)]
    # Turn by turn, or a tag that one left open would hide all the rest.
    shown = [Message(role=turn.role, content=without_sections(turn.content, hidden_tags)) for turn in turns]
    return as_transcript(shown) if completion.earlier else shown[0].content
