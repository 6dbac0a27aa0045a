"""Puts items in queues."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from rewards.criteria import Criterion
from webapp.actions.stock import locked_queue, recount, stock_new
from webapp.models import Group, Item, Queue, Reply, Rollout, RubricVersion, Stream
from webapp.review import episodes
from webapp.review.scores import rubric_term
from webapp.text import storable
from workers.judgements import Question

_ROWS_A_QUERY = 500


def add_rollouts(queue: Queue, rollouts: Sequence[Rollout], stream: Stream, **choice: Any) -> tuple[Item, bool]:
    """One item from rollouts of one group, and whether it is new. `choice` is its probability, selector and why."""
    first = rollouts[0]
    if len(rollouts) > 1:
        prompt, texts = first.group.prompt, [episodes.as_one_text(one.turns) or one.text for one in rollouts]
    else:
        prompt, texts = episodes.before(first.group.prompt, first.turns), [first.text]
    replies = [Reply(text=text, rollout=rollout) for text, rollout in zip(texts, rollouts, strict=True)]
    values = _about(queue, first.group) | {"prompt": prompt, "stream": stream}
    return _add(queue, sorted(rollout.pk for rollout in rollouts), replies, values | choice)


def add_turn(queue: Queue, rollout: Rollout, turn: int, why: str) -> tuple[Item, bool]:
    """Its reply names no rollout, since a label of one turn is no verdict on the episode's reward."""
    prompt = episodes.before(rollout.group.prompt, rollout.turns, turn)
    values = _about(queue, rollout.group) | {"prompt": prompt, "stream": Stream.MANUAL, "turn": turn, "why": why}
    reply = Reply(text=episodes.reply_at(rollout.turns, turn))
    return _add_as(queue, episodes.turn_fingerprint(rollout.pk, turn), [reply], values)


def _about(queue: Queue, group: Group) -> dict[str, Any]:
    term = rubric_term(group.scored_by.spec, queue.questions.term) if queue.questions.criteria else None
    shared = term.rubric if term else None
    return {
        "group": group,
        "reference": group.reference,
        "criteria_definition": _dumped(term.criteria_for(group.example()) if term else ()),
        "rubric_guidelines": shared.guidelines if shared else "",
        "rubric_version": shared and RubricVersion.objects.filter(digest=RubricVersion.digest_of(shared)).first(),
    }


def add_texts(
    queue: Queue,
    prompt: list[dict[str, Any]],
    texts: Sequence[str],
    stream: Stream,
    reference: str | None = None,
    criteria: Sequence[Criterion] = (),
    *,
    identity: str = "",
    **others: Any,
) -> tuple[Item, bool]:
    """One item that no run here wrote. `identity` keeps apart two that have the same words."""
    values = {"prompt": prompt, "reference": reference, "criteria_definition": _dumped(criteria)}
    replies = [Reply(text=storable(text)) for text in texts]
    return _add(queue, [identity, values, list(texts)], replies, values | {"stream": stream} | others)


@transaction.atomic
def add_questions(queue: Queue, questions: Sequence[Question]) -> list[Item]:
    """Distinct ones, to a new queue. All at once, since on SQLite every other writer waits meanwhile."""
    items = []
    for question in questions:
        prompt = [message.model_dump(mode="json") for message in question.example.prompt]
        values = {"prompt": prompt, "reference": question.example.reference, "criteria_definition": []}
        choice = {"stream": Stream.TARGETED, "selector": question.selector, "why": question.why}
        fingerprint = _fingerprint(["", values, list(question.replies)])
        items.append(Item(queue=queue, fingerprint=fingerprint, **storable(values | choice)))
    Item.objects.bulk_create(items, _ROWS_A_QUERY)
    replies = (
        Reply(item=item, position=position, text=storable(text))
        for item, question in zip(items, questions, strict=True)
        for position, text in enumerate(question.replies)
    )
    Reply.objects.bulk_create(replies, _ROWS_A_QUERY)
    recount(queue)
    return items


def _fingerprint(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _add(queue: Queue, identity: Any, replies: list[Reply], values: dict[str, Any]) -> tuple[Item, bool]:
    return _add_as(queue, _fingerprint(identity), replies, values)


@transaction.atomic(savepoint=False)
def _add_as(queue: Queue, fingerprint: str, replies: list[Reply], values: dict[str, Any]) -> tuple[Item, bool]:
    locked = locked_queue(queue.pk)
    item, is_new = Item.objects.get_or_create(queue=queue, fingerprint=fingerprint, defaults=storable(values))
    if is_new:
        for position, reply in enumerate(replies):
            reply.item, reply.position = item, position
        Reply.objects.bulk_create(replies)
        stock_new(locked, item)
    return item, is_new


def _dumped(criteria: Sequence[Criterion]) -> list[dict[str, Any]]:
    return [criterion.model_dump(mode="json", exclude_defaults=True) for criterion in criteria]
