from typing import Any

from django import template

from webapp.models import Rollout
from webapp.queries.token_colours import Colouring, Token
from webapp.review.episodes import replies_in

register = template.Library()


@register.filter
def of_reply(colouring: Colouring, rollout: Rollout) -> list[list[Token]]:
    return colouring.replies[rollout.pk]


@register.filter
def turns_in(rollout: Rollout, colouring: Colouring | None) -> list[dict[str, Any]]:
    """The model's own are numbered, and have their tokens if those are coloured."""
    turns = [dict(turn) for turn in rollout.turns]
    for number, place in enumerate(replies_in(turns), start=1):
        turns[place] |= {"number": number, "tokens": colouring and colouring.replies[rollout.pk][number - 1]}
    return turns


@register.filter
def turn_count(rollout: Rollout) -> int:
    """Of the model's own, in an episode."""
    return len(replies_in(rollout.turns))
