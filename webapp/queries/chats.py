"""A chat's turns, and the conversation as each side has had it."""

from collections.abc import Sequence

from django.db.models import Prefetch, QuerySet

from rewards.types import Example, Message
from webapp.models import Chat, ChatReply, ChatTurn


def turns_of(chat: Chat) -> QuerySet[ChatTurn]:
    replies = Prefetch("replies", ChatReply.objects.select_related("errand"))
    return chat.turns.select_related("scoring").prefetch_related(replies)


def is_being_answered(turn: ChatTurn) -> bool:
    return any(reply.is_pending for reply in turn.replies.all())


def example_for(turns: Sequence[ChatTurn], number: int, side: int) -> Example:
    """What a side was asked at a turn. An exchange in which it gave no reply is left out, so that roles alternate."""
    turn = turns[number - 1]
    system = turn.settings.system_prompt
    messages = [Message(role="system", content=system)] if system else []
    messages += map(Message.model_validate, turn.chat.opening)
    for earlier in turns[: number - 1]:
        for reply in earlier.replies.all():
            if reply.side == side and reply.was_given:
                messages += [*earlier.example.prompt, Message(role="assistant", content=reply.text)]
    return turn.example.model_copy(update={"prompt": (*messages, *turn.example.prompt)})
