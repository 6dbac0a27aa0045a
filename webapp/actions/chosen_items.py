"""Items that a researcher adds or marks by hand. They are outside the budget."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from rewards.criteria import Criterion
from rewards.refusals import Refusal
from webapp.actions.alerts import labels_changed
from webapp.actions.items import add_rollouts, add_texts, add_turn
from webapp.actions.stock import locked_queue, restock
from webapp.models import Item, Queue, Rollout, Stream, User
from webapp.queries.item_labels import readings_of
from webapp.review import episodes
from webapp.review.answers import Answers
from webapp.review.scores import rubric_term
from webapp.review.selection.shortlist import shown_together
from webapp.review.selection.types import ScoredReply


def send_rollout(queue: Queue, rollout: Rollout, user: User, note: str = "", turn: int = 0) -> tuple[Item, bool]:
    """To a ranking queue it goes with others of its group. Returns the item, and whether it is new."""
    if queue.questions.criteria and not rubric_term(rollout.group.scored_by.spec):
        raise Refusal("That queue asks about criteria, and this rollout was scored by a reward with none.", "queue")
    why = f"Sent by {user}: {note}" if note else f"Sent by {user}."
    if turn > len(episodes.replies_in(rollout.turns)):
        raise Refusal(f"This rollout has no turn {turn}.", "turn")
    if turn and queue.questions.unit != "reply":
        raise Refusal("That queue compares replies, and one turn has nothing to be compared with.", "queue")
    if turn:
        return add_turn(queue, rollout, turn, why)
    group = list(rollout.group.rollouts.all())
    replies = [ScoredReply(episodes.as_one_text(each.turns) or each.text, each.reward, {}) for each in group]
    positions = shown_together(replies, group.index(rollout), None, queue.questions.unit)
    if not positions:
        raise Refusal("That queue compares replies, and this group has no two that differ.", "queue")
    return add_rollouts(queue, [group[at] for at in positions], Stream.MANUAL, why=why)


@transaction.atomic
def set_gold(item: Item, answers: Answers | None) -> None:
    """None makes it an ordinary item again."""
    if answers and not any(reading.answer for reading in readings_of(item, answers)):
        raise Refusal("Answer at least one question, so that there is something to check experts against.")
    queue = locked_queue(item.queue_id)
    item.gold = answers and answers.as_stored()
    item.save(update_fields=["gold"])
    restock(queue, [item.pk])
    labels_changed(item.queue)


@transaction.atomic
def write_gold(
    queue: Queue,
    prompt: list[dict[str, Any]],
    replies: Sequence[str],
    reference: str,
    criteria: Sequence[Criterion],
    answers: Answers,
    user: User,
) -> Item:
    term = rubric_term(queue.run.current_reward_version.spec, queue.questions.term) if queue.run else None
    # It must look like any other item to an expert.
    guidelines = term.rubric.guidelines if term and term.rubric and queue.questions.criteria else ""
    details = {"why": f"Written by {user}.", "rubric_guidelines": guidelines}
    item, _ = add_texts(queue, prompt, replies, Stream.MANUAL, reference or None, criteria, **details)
    set_gold(item, answers)
    return item
