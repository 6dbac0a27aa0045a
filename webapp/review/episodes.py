"""A stored episode's turns, as experts are shown them: the words alone, with no reward or note."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

Messages = Sequence[Mapping[str, Any]]


def replies_in(turns: Messages) -> list[int]:
    """The places of the model's own turns."""
    return [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]


def reply_at(turns: Messages, number: int) -> str:
    """The model's turns are numbered from 1."""
    return str(turns[replies_in(turns)[number - 1]]["content"])


def before(prompt: Messages, turns: Messages, number: int = 0) -> list[Mapping[str, Any]]:
    """All that the model had read when it wrote that turn. 0 is its last."""
    earlier = turns[: replies_in(turns)[number - 1]] if turns else ()
    return [*prompt, *({"role": _role(turn), "content": _words(turn)} for turn in earlier)]


def as_one_text(turns: Messages) -> str:
    """For comparing whole episodes, which share only their prompt. Empty for a single reply."""
    names = {"assistant": "Assistant", "tool": "Result of a tool", "user": "Other side"}
    return "\n\n".join(f"{names[_role(turn)]}: {_words(turn)}" for turn in turns) if len(turns) > 1 else ""


def turn_fingerprint(rollout_id: int, number: int) -> str:
    return hashlib.sha256(f"rollout {rollout_id} turn {number}".encode()).hexdigest()


def _role(turn: Mapping[str, Any]) -> str:
    return turn["role"] if turn["role"] in ("assistant", "tool") else "user"


def _words(turn: Mapping[str, Any]) -> str:
    return "\n".join(call["result"] for call in turn["calls"]) if turn.get("calls") else str(turn["content"])
