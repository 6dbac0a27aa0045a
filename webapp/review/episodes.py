"""A stored episode's turns, as experts are shown them: the words alone, with no reward or note."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from rewards.episodes import as_transcript, shown_turn
from rewards.types import Message

Messages = Sequence[Mapping[str, Any]]


def replies_in(turns: Messages) -> list[int]:
    """The places of the model's own turns."""
    return [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]


def reply_at(turns: Messages, number: int) -> str:
    """The model's turns are numbered from 1."""
    return str(turns[replies_in(turns)[number - 1]]["content"])


def before(prompt: Messages, turns: Messages, number: int = 0) -> list[Mapping[str, Any]]:
    """All that the model had read when it wrote that turn. 0 is its last."""
    return [*prompt, *(turn.model_dump() for turn in earlier_turns(turns, number))]


def earlier_turns(turns: Messages, number: int = 0) -> tuple[Message, ...]:
    return tuple(map(_shown, turns[: replies_in(turns)[number - 1]])) if turns else ()


def as_one_text(turns: Messages) -> str:
    """For comparing whole episodes, which share only their prompt. Empty for a single reply."""
    return as_transcript(list(map(_shown, turns))) if len(turns) > 1 else ""


def turn_fingerprint(rollout_id: int, number: int) -> str:
    return hashlib.sha256(f"rollout {rollout_id} turn {number}".encode()).hexdigest()


def _shown(turn: Mapping[str, Any]) -> Message:
    return shown_turn(turn["role"], str(turn["content"]), [call["result"] for call in turn.get("calls") or ()])
