"""The parts of a chat's page that have changed. A first load renders the same templates, so a reload shows the same."""

from typing import Any

from django.template.loader import render_to_string

from webapp.models import Chat, ChatReply, ChatTurn, Errand
from webapp.queries.chats import is_being_answered, turns_of

_BUSY_POLL_SECONDS = 0.1
_IDLE_POLL_SECONDS = 1.0


def transcript(chat: Chat) -> dict[str, Any]:
    turns = list(turns_of(chat))
    return {"chat": chat, "turns": turns, "answering": bool(turns) and is_being_answered(turns[-1])}


class ChatWatch:
    def __init__(self, chat_id: int, sequence: int) -> None:
        self._chat_id = chat_id
        self._sequence = sequence
        self._seen: dict[int, tuple[Any, ...]] = {}
        self._answering: bool | None = None
        # The turns that a worker may still change; None is all. Whatever else changes one raises the sequence.
        self._unsettled: list[int] | None = None
        self.seconds_to_wait = _BUSY_POLL_SECONDS

    def changes(self) -> str:
        chat = Chat.objects.filter(pk=self._chat_id).first()
        if chat is None:
            self.seconds_to_wait = _IDLE_POLL_SECONDS
            return ""
        parts = []
        if chat.sequence != self._sequence:  # Its owner has changed it in another tab.
            self._sequence, self._unsettled, self._seen = chat.sequence, None, {}
            parts.append(_swapped("_turns", transcript(chat)))
        turns = list(turns_of(chat) if self._unsettled is None else turns_of(chat).filter(pk__in=self._unsettled))
        for turn in turns:
            for reply in turn.replies.all():
                if self._seen.get(reply.pk) != (look := _look(turn, reply)):
                    self._seen[reply.pk] = look
                    parts.append(_swapped("_reply", {"chat": chat, "turn": turn, "reply": reply}))
        if self._answering != (answering := any(map(is_being_answered, turns))):
            self._answering = answering
            parts.append(_swapped("_buttons", {"chat": chat, "answering": answering}))
        self._unsettled = [turn.pk for turn in turns if _is_busy(turn) or _lacks_a_score(turn)]
        self.seconds_to_wait = _BUSY_POLL_SECONDS if any(map(_is_busy, turns)) else _IDLE_POLL_SECONDS
        return "".join(parts)


def _is_busy(turn: ChatTurn) -> bool:
    return is_being_answered(turn) or (turn.scoring is not None and turn.scoring.is_pending)


def _lacks_a_score(turn: ChatTurn) -> bool:
    """A turn and its replies are read one after the other, so scoring may have begun in between."""
    unscored = any(reply.was_given and reply.score is None for reply in turn.replies.all())
    return unscored and turn.chat.reward_version_id is not None and not (turn.scoring_problem or turn.scoring)


def _look(turn: ChatTurn, reply: ChatReply) -> tuple[Any, ...]:
    writing = (_standing(reply.errand), reply.is_overdue) if not reply.ending else None
    return reply.text, reply.ending, writing, reply.score, _standing(turn.scoring), turn.scoring_error


def _standing(errand: Errand | None) -> tuple[str, str] | None:
    return (errand.state, errand.activity) if errand else None


def _swapped(name: str, context: dict[str, Any]) -> str:
    return render_to_string(f"playground/{name}.html", context | {"swapped": True})
