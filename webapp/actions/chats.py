"""What a chat's owner can do. Each holds the chat's row, so that two tabs, or a tab and a worker, take turns."""

from collections.abc import Sequence
from typing import Literal

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.text import Truncator
from pydantic import BaseModel

from rewards.refusals import Refusal
from rewards.types import Example, Message
from webapp.actions.errands import cancel_errand, start_errand
from webapp.models import Chat, ChatReply, ChatTurn, ReplyEnding, RewardVersion, User
from webapp.queries.chat_setups import Setup, Source
from webapp.queries.chats import is_being_answered, turns_of
from webapp.text import storable

MOST_TURNS = 50


class AnswerInChat(BaseModel):
    kind: Literal["answer_in_chat"] = "answer_in_chat"


class ScoreChat(BaseModel):
    kind: Literal["score_chat"] = "score_chat"
    chat: int


@transaction.atomic
def start_chat(setup: Setup, text: str, reference: str, user: User | None, source: Source | None = None) -> Chat:
    chat = Chat(title=storable(Truncator(" ".join(text.split())).chars(100))[:120], created_by=user)
    example = _typed(text)
    if source:
        chat.source, chat.source_split, chat.source_place = source.version, source.split, source.place
        chat.opening = storable([message.model_dump() for message in source.opening])
        last = source.example.prompt[-1].model_copy(update={"content": text})
        example = source.example.model_copy(update={"prompt": (last,)})
    chat.save()
    _ask(chat, ChatTurn(chat=chat, number=1, asked=_stored(example, reference)), setup)
    return chat


@transaction.atomic
def send_message(chat: Chat, setup: Setup, text: str, reference: str = "") -> None:
    chat = _changing(chat)
    number = _answered_turn(chat).number + 1
    if number > MOST_TURNS:
        raise Refusal(f"A chat can have {MOST_TURNS} turns. Start a new one.")
    _ask(chat, ChatTurn(chat=chat, number=number, asked=_stored(_typed(text), reference)), setup)


@transaction.atomic
def ask_again(chat: Chat, setup: Setup) -> None:
    """Replaces the last replies, with the models and settings as they are now."""
    chat = _changing(chat)
    turn = _answered_turn(chat)
    turn.replies.all().delete()
    _ask(chat, turn, setup)


@transaction.atomic
def take_back(chat: Chat) -> ChatTurn:
    """Removes the last turn, so that its message can be edited. A chat goes with its only turn."""
    chat = _changing(chat)
    turn = turns_of(chat).reverse()[0]
    _withdraw(turn)
    if turn.number == 1:
        Chat.objects.filter(pk=chat.pk).delete()
    else:
        ChatTurn.objects.filter(pk=turn.pk).delete()
    return turn


@transaction.atomic
def stop_replies(chat: Chat) -> None:
    chat = _changing(chat)
    turn = turns_of(chat).reverse()[0]
    if is_being_answered(turn):
        _withdraw(turn)
        score_turns(chat, [turn.pk])


@transaction.atomic
def score_again(chat: Chat, reward: RewardVersion | None) -> None:
    _score_all(_changing(chat), reward)


@transaction.atomic
def set_reference(turn: ChatTurn, reference: str) -> None:
    chat = _changing(turn.chat)
    ChatTurn.objects.filter(pk=turn.pk).update(asked=_stored(turn.example, reference))
    score_turns(chat, [turn.pk])


@transaction.atomic
def delete_chat(chat: Chat) -> None:
    chat = _changing(chat)
    _withdraw(turns_of(chat).reverse()[0])
    chat.delete()


def score_turns(chat: Chat, turn_ids: Sequence[int]) -> None:
    """For a caller that holds the chat. A turn is scored once all its replies are in: a term may compare them."""
    ChatReply.objects.filter(turn__in=turn_ids).update(score=None)
    ChatTurn.objects.filter(pk__in=turn_ids).update(scoring=None, scoring_error="")
    ready = [
        turn.pk
        for turn in turns_of(chat).filter(pk__in=turn_ids)
        if not is_being_answered(turn) and any(reply.was_given for reply in turn.replies.all())
    ]
    if ready and chat.reward_version_id:
        ChatTurn.objects.filter(pk__in=ready).update(scoring=start_errand(ScoreChat(chat=chat.pk), chat.created_by))


def with_reference(example: Example, reference: str) -> Example:
    if reference == (example.reference or ""):
        return example
    # What was typed need not be JSON, as the column that it replaces was.
    moved = {name: "reference" if place == "reference_json" else place for name, place in example.moved.items()}
    return example.model_copy(update={"reference": reference if reference.strip() else None, "moved": moved})


def _changing(chat: Chat) -> Chat:
    if not Chat.objects.filter(pk=chat.pk).update(sequence=F("sequence") + 1, used_at=timezone.now()):
        raise Refusal("This chat has been deleted.")
    return Chat.objects.get(pk=chat.pk)


def _answered_turn(chat: Chat) -> ChatTurn:
    turn = turns_of(chat).reverse()[0]
    if is_being_answered(turn):
        raise Refusal("The last replies are still being written. Wait for them, or stop them.")
    return turn


def _ask(chat: Chat, turn: ChatTurn, setup: Setup) -> None:
    turn.chosen, turn.scoring, turn.scoring_error = storable(setup.settings.model_dump()), None, ""
    turn.save()
    for position, side in enumerate(setup.sides):
        errand = start_errand(AnswerInChat(), chat.created_by)
        ChatReply.objects.create(turn=turn, side=position, key=side.key, label=side.label, errand=errand)
    if setup.reward != chat.reward_version:
        _score_all(chat, setup.reward)


def _score_all(chat: Chat, reward: RewardVersion | None) -> None:
    chat.reward_version = reward
    chat.save(update_fields=["reward_version"])
    score_turns(chat, list(chat.turns.values_list("pk", flat=True)))


def _withdraw(turn: ChatTurn) -> None:
    for reply in turn.replies.all():
        if reply.errand and reply.is_pending:
            cancel_errand(reply.errand)
            ChatReply.objects.filter(pk=reply.pk).update(ending=ReplyEnding.STOPPED)


def _typed(text: str) -> Example:
    return Example(prompt=(Message(role="user", content=text),))


def _stored(example: Example, reference: str) -> object:
    return storable(with_reference(example, reference).model_dump(mode="json"))
