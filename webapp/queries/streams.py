"""Where a queue's streams stand: what they may draw on, and what they may still ask for."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from webapp.models import Filling, Group, Item, Queue, Run, Split, Stream
from webapp.queries.assignments import BUDGETED
from webapp.review.draws import Draw, chance_at, replies_in
from webapp.statistics.audit_curve import window_size


@dataclass(frozen=True)
class Allowance:
    """In items, each of which costs the queue's overlap in labels."""

    audit: int
    targeted: int


def training_groups(run: Run) -> QuerySet[Group]:
    return run.groups.filter(split=Split.TRAIN, superseded=False)


def planned_steps(run: Run, filling: Filling) -> range:
    """Those that the budget is spread over."""
    ended_early = run.has_ended and filling.last_step == run.step > (run.forked_at_step or 0)
    first = (run.forked_at_step or 0) + 1
    return range(first, max(run.step if ended_early else run.spec.steps, first) + 1)


def items_held(queue: Queue) -> Counter[str]:
    """By stream."""
    return Counter(dict(queue.stocks.values_list("stream", "items")))


def superseded_items(queue: Queue) -> QuerySet[Item]:
    """Those of steps that were done again. Naming the run lets the database start from its few such groups."""
    return queue.items.filter(group__run=queue.run_id, group__superseded=True).order_by()


def allowance(queue: Queue, filling: Filling) -> Allowance:
    held = items_held(queue)
    held["superseded"] = superseded_items(queue).filter(stream=Stream.AUDIT).count()
    total = queue.budget // queue.overlap
    extra = min(sum(draw.count for draw in filling.draws if draw.extra), total)
    audit = min(extra + round((total - extra) * queue.audit_share), total - held["targeted"])
    # Labelled items of a step that was done again are no part of the audit, but they have been paid for.
    return Allowance(max(audit - held["superseded"], 0), max(total - max(audit, held["audit"]), 0))


def labels_asked_for(queue: Queue) -> int:
    return queue.items.filter(stream__in=BUDGETED).count() * queue.overlap


def recent_steps(queue: Queue, run: Run, plan: Sequence[Draw], count: int) -> tuple[range, int]:
    """The latest steps, an audit window's worth or more, and how many of `count` further items they have room for.

    The room follows from the plan's rates and not from what it happened to draw, which keeps the chances exact.
    """
    unit, room = queue.questions.unit, Counter[int]()
    sized = training_groups(run).filter(rollouts__origin=None).annotate(size=Count("rollouts")).filter(size__gt=0)
    for step, size in sized.values_list("step", "size"):
        room[step] += size // replies_in(unit, size)
    if not room:
        return range(0), 0
    last, spare = max(room), 0.0
    window = window_size(run.spec.audit_window, run.spec.steps)
    for first in range(last, min(room) - 1, -1):
        spare += room[first] * (1 - chance_at(plan, first, room[first])) if room[first] else 0
        if last - first + 1 >= window and spare >= count:
            break
    return range(first, last + 1), min(count, math.ceil(round(spare, 6)))
