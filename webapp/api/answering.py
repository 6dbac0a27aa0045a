"""Answers that come as JSON go through the review page's own form, so both are held to the same rules."""

import json
from collections.abc import Sequence
from typing import Any

from django.http import QueryDict

from rewards.refusals import Refusal
from webapp.forms.answers import AnswersForm
from webapp.models import Item
from webapp.review.answers import Answers
from webapp.review.marks import places

# The parts of `Answers`, by how the names of the form's fields begin.
_PARTS = {
    "criterion_": "verdicts",
    "objection_": "objections",
    "correct_": "correct_replies",
    "preference": "ranks",
    "place_": "ranks",
}


def checked_answers(item: Item, order: Sequence[int] | None, sent: Answers) -> Answers:
    """`sent` counts replies in the `order` shown, and the result in the item's own."""
    replies = len(item.replies.all())
    for name, count in {"verdicts": len(item.criteria), "ranks": replies, "correct_replies": replies}.items():
        if len(getattr(sent, name)) not in (0, count):
            each = "criterion" if name == "verdicts" else "reply"
            raise Refusal(f"Give one for each {each}. This item has {count}.", f"answers.{name}")
    shown = list(range(replies) if order is None else order)
    form = AnswersForm(item, shown, _as_form_data(item, sent))
    if not form.is_valid():
        field = next(iter(form.errors))
        part = next((part for start, part in _PARTS.items() if field.startswith(start)), field)
        raise Refusal(form.first_error(), f"answers.{part}" if part in Answers.model_fields else "answers")
    # A form ignores what it did not ask. A script should be told.
    kept = in_order_shown(form.answers(), shown)
    for name in sent.model_dump(exclude_defaults=True):
        if _essence(sent, name) != _essence(kept, name):
            reason = "This queue does not ask for this, or it does not fit its choices or your other answers."
            raise Refusal(reason, f"answers.{name}")
    return form.answers()


def in_order_shown(answers: Answers, order: Sequence[int]) -> Answers:
    def arranged(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(values[position] for position in order) if values else ()

    spans = tuple(span.model_copy(update={"reply": order.index(span.reply)}) for span in answers.spans)
    changes = {"ranks": arranged(answers.ranks), "correct_replies": arranged(answers.correct_replies), "spans": spans}
    return answers.model_copy(update=changes)


def _as_form_data(item: Item, sent: Answers) -> QueryDict:
    values = AnswersForm(item, initial_answers=sent).initial
    values = {**values, "declined": sent.declined, "spans": json.dumps([span.model_dump() for span in sent.spans])}
    data = QueryDict(mutable=True)
    for name, value in values.items():
        # A null says “can't tell”. Leaving the question out does not.
        if value is not None and (name in sent.model_fields_set or name not in ("correct", "rating")):
            data.setlist(name, value if isinstance(value, list) else [str(value)])
    return data


def _essence(answers: Answers, name: str) -> Any:
    """What must survive the form, which tidies text and renumbers ranks."""
    value = getattr(answers, name)
    match name:
        case "verdicts":
            return [None if verdict is None else round(verdict, 2) for verdict in value]
        case "ranks":
            return places(value)
        case "spans" | "objections":
            return len(value)
        case "tags":
            return set(value)
        case "note" | "correction":
            return value.split()
    return value
