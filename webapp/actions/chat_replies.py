"""What a worker writes into a chat. Nothing is written for an errand that was stopped or has gone to another worker."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from pydantic_core import to_jsonable_python

from rewards.types import RewardResult
from webapp.actions.chats import score_turns
from webapp.actions.errands import update_errand
from webapp.models import Chat, ChatReply, ChatTurn, Errand, ErrandState, ReplyEnding
from webapp.text import storable
from workers.inference.requests import Written


def record_text(errand: Errand, text: str) -> bool:
    """False once the reply is no longer wanted of this worker."""
    held = Errand.objects.filter(pk=errand.pk, state=ErrandState.RUNNING, claims=errand.claims)
    return bool(ChatReply.objects.filter(errand__in=held, ending="").update(text=storable(text)))


def finish_reply(errand: Errand, written: Written) -> None:
    completion = written.completion
    ending = ReplyEnding.CUT_OFF if completion.truncated else ReplyEnding.ENDED
    _end(errand, ending=ending, text=completion.text, token_count=completion.token_count, seconds=written.seconds)


def fail_reply(errand: Errand, reason: str) -> None:
    _end(errand, ending=ReplyEnding.FAILED, error=reason)


@transaction.atomic
def record_scores(errand: Errand, turn: ChatTurn, results: Mapping[int, RewardResult], error: str = "") -> None:
    """`results` are by the replies' ids. A turn whose reward or reference has changed since has another errand."""
    if _held(turn.chat_id) and ChatTurn.objects.filter(pk=turn.pk, scoring=errand).update(
        scoring=None, scoring_error=storable(error)
    ):
        for reply_id, result in results.items():
            ChatReply.objects.filter(pk=reply_id).update(score=storable(to_jsonable_python(result)))


@transaction.atomic
def _end(errand: Errand, **values: Any) -> None:
    unended = ChatReply.objects.filter(errand=errand, ending="")
    reply = unended.select_related("turn").first()
    if reply and (chat := _held(reply.turn.chat_id)) and update_errand(errand) and unended.update(**storable(values)):
        score_turns(chat, [reply.turn_id])


def _held(chat_id: int) -> Chat | None:
    return Chat.objects.select_for_update().filter(pk=chat_id).first()
