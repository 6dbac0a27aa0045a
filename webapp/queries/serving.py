"""What is left for one expert in one queue, and which of it comes next."""

import math
import random
from collections import Counter
from datetime import timedelta
from functools import cached_property
from statistics import median
from typing import NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from webapp.models import Assignment, AssignmentState, Pipeline, Queue, Stream, User
from webapp.queries.assignments import current_queues
from webapp.queries.plain_sql import column, rows
from webapp.queries.supply import Lease, Supply

# A repeat waits for this many other items or this long, so that the first answer is not simply remembered.
REPEAT_GAP = 5
_REPEAT_DELAY = timedelta(hours=1)
# However long the queue, gold items come at least this often until they are used up.
_LEAST_GOLD_SHARE = 0.1
# An expert's pace is that of their latest labels, once there are enough of them.
_PACE_LEAST, _PACE_MOST = 3, 20


_IS_CURRENT_FIRST = """label.expert_id = %(expert)s AND label.kind = 'first' AND NOT label.withdrawn
    AND (SELECT id FROM webapp_label later WHERE later.supersedes_id = label.id) IS NULL"""
_ANSWERS = {"postgresql": "definition -> 'declined' IS NULL", "sqlite": "JSON_TYPE(definition, '$.declined') IS NULL"}
_DONE = "FROM webapp_assignment given WHERE queue_id = %(queue)s AND expert_id = %(expert)s AND state = 'done'"


class _Leased(NamedTuple):
    pk: UUID | str
    expert: int
    is_repeat: bool
    is_live: bool
    is_gold: bool
    item: int
    stream: str
    labels: int
    unfinished: bool


def queues_of(expert: User) -> QuerySet[Queue]:
    return current_queues().filter(experts=expert).select_related("run")


class Outlook:
    """As things stand when it is first asked. To lease what it chooses, make it under the queue's lock."""

    def __init__(self, queue: Queue, expert: User) -> None:
        self.queue, self.expert, self.now = queue, expert, timezone.now()
        now = connection.ops.adapt_datetimefield_value(self.now)
        self._values = {"queue": queue.pk, "expert": expert.pk, "now": now}

    @property
    def done(self) -> int:
        return self._counts[AssignmentState.DONE, False] + self._counts[AssignmentState.DONE, True]

    @cached_property
    def skipped(self) -> int:
        """Those that nobody else has finished since."""
        wanted = Q(item__standing__unfinished=True) | Q(item__gold__isnull=False) | Q(is_repeat=True)
        return self._mine.filter(wanted, state=AssignmentState.SKIPPED).count()

    @cached_property
    def left(self) -> int:
        """Repeats to come are counted, or a total that stood still would give one away."""
        firsts = self._supply.count + len(self._supply.gold)
        repeats = self._repeats_due(firsts)
        if repeats and not firsts:
            repeats = len(self._repeatable(repeats))
        in_hand = any(each.is_live for each in self._begun)
        return max(firsts + repeats + sum(each.is_repeat for each in self._begun), int(in_hand))

    @property
    def total(self) -> int:
        return self.done + self.left

    @cached_property
    def minutes_left(self) -> int | None:
        """By the median, which one interruption does not move."""
        seconds: list[float] = column(
            f"""SELECT seconds FROM webapp_label label WHERE {_IS_CURRENT_FIRST} AND seconds IS NOT NULL
            AND item_id IN (SELECT item_id {_DONE} ORDER BY answered_at DESC LIMIT {2 * _PACE_MOST})
            ORDER BY id DESC LIMIT {_PACE_MOST}""",
            **self._values,
        )
        return math.ceil(median(seconds) * self.left / 60) if len(seconds) >= _PACE_LEAST else None

    @property
    def more_may_come(self) -> bool:
        """While the run goes on, unless the budget is spent."""
        run = self.queue.run
        is_going = run is not None and not run.has_ended
        return is_going and self._supply.spent < self.queue.budget

    @cached_property
    def sequel_may_come(self) -> bool:
        """Whether it belongs to a pipeline that is going on, and so may open another queue."""
        return self.queue.run_id is None and any(each.is_live for each in self._pipelines)

    @cached_property
    def sequel(self) -> Queue | None:
        """Another queue of the same pipeline, with something left for this expert."""
        if not self.sequel_may_come:
            return None
        others = queues_of(self.expert).filter(stage__pipeline__in=self._pipelines).exclude(pk=self.queue.pk)
        return next((queue for queue in others if Outlook(queue, self.expert).left), None)

    @property
    def has_nothing_begun(self) -> bool:
        """So whatever is chosen from it is new to the expert."""
        return not self._begun

    def begun(self) -> Assignment | None:
        """One that the expert holds, or let lapse and nobody else has taken."""
        if not self._begun:
            return None
        found = next((each for each in self._begun if each.is_live), None)
        if found is None:
            open_to = self._supply.free_among([each.item for each in self._begun]) | set(self._supply.gold)
            found = next((each for each in self._begun if each.is_repeat or each.item in open_to), None)
        return self._mine.filter(pk=found.pk).first() if found else None

    def can_hold(self, assignment: Assignment) -> bool:
        if assignment.lease_expires_at > self.now or assignment.is_repeat or assignment.item_id in self._supply.gold:
            return True
        return bool(self._supply.free_among([assignment.item_id]))

    def choose(self) -> tuple[int, bool] | None:
        """An item's id, and whether it is a repeat. Nothing here reads an item's words, scores or answers."""
        firsts, gold = self._supply.count, self._supply.gold
        wants_repeat = self._repeats_due() and (not (firsts or gold) or random.random() < 0.5)
        if wants_repeat and (repeatable := self._repeatable(1)):
            return repeatable[0], True
        if gold and random.random() < max(len(gold) / (len(gold) + firsts), _LEAST_GOLD_SHARE):
            return random.choice(gold), False
        if not firsts:
            return None
        streams = sorted(self._supply.streams)
        shares = {Stream.AUDIT.value: self.queue.audit_share, Stream.TARGETED.value: 1 - self.queue.audit_share}
        (stream,) = random.choices(streams, [max(shares.get(stream, 0.5), 0.05) for stream in streams])
        item_id = self._supply.at_random(stream)
        return None if item_id is None else (item_id, False)

    @cached_property
    def _pipelines(self) -> list[Pipeline]:
        return list(Pipeline.objects.filter(stages__queue=self.queue))

    @cached_property
    def _counts(self) -> Counter[tuple[str, bool]]:
        counts = rows(
            """SELECT state, is_repeat, COUNT(*) FROM webapp_assignment
            WHERE queue_id = %(queue)s AND expert_id = %(expert)s GROUP BY state, is_repeat""",
            **self._values,
        )
        return Counter({(state, bool(is_repeat)): count for state, is_repeat, count in counts})

    @property
    def _mine(self) -> QuerySet[Assignment]:
        return Assignment.objects.filter(queue=self.queue, expert=self.expert)

    @cached_property
    def _leased(self) -> list[_Leased]:
        """The expert's own, lapsed or not, and those that colleagues hold."""
        leased = rows(
            """SELECT held.id, expert_id, is_repeat, lease_expires_at > %(now)s,
                (SELECT gold IS NOT NULL FROM webapp_item WHERE id = held.item_id),
                held.item_id, stream, labels, unfinished
            FROM webapp_assignment held JOIN webapp_standing standing ON standing.item_id = held.item_id
            WHERE held.queue_id = %(queue)s AND state = 'leased'
            AND (expert_id = %(expert)s OR lease_expires_at > %(now)s) ORDER BY created_at""",
            **self._values,
        )
        return [_Leased(*row) for row in leased]

    @cached_property
    def _begun(self) -> list[_Leased]:
        return [each for each in self._leased if each.expert == self.expert.pk]

    @cached_property
    def _supply(self) -> Supply:
        others = (
            each for each in self._leased if not (each.expert == self.expert.pk or each.is_repeat or each.is_gold)
        )
        leases = [Lease(each.item, each.stream, each.labels, each.unfinished) for each in others]
        return Supply(self.queue, self.expert, leases)

    def _repeats_due(self, after_more: int = 0) -> int:
        owed = math.floor(self.queue.repeat_share * (self._counts[AssignmentState.DONE, False] + after_more) + 1e-9)
        return max(owed - sum(count for (_, is_repeat), count in self._counts.items() if is_repeat), 0)

    def _repeatable(self, most: int) -> list[int]:
        """Some items at random. The dear conditions are tried in that order, and only until there are enough."""
        done = self._counts[AssignmentState.DONE, False]  # As a limit, it keeps the shuffle apart from the rest.
        fresh = f"SELECT item_id {_DONE} AND answered_at > %(since)s ORDER BY answered_at DESC LIMIT {REPEAT_GAP}"
        return column(
            f"""SELECT item_id FROM (
                SELECT item_id {_DONE} AND NOT is_repeat AND item_id NOT IN ({fresh}) ORDER BY RANDOM() LIMIT {done}
            ) spaced
            WHERE (SELECT COUNT(*) FROM webapp_assignment WHERE item_id = spaced.item_id AND expert_id = %(expert)s) = 1
            AND (SELECT COUNT(*) FROM webapp_label label WHERE item_id = spaced.item_id AND {_IS_CURRENT_FIRST}
                AND {_ANSWERS[connection.vendor]}) > 0
            LIMIT {most}""",
            since=connection.ops.adapt_datetimefield_value(self.now - _REPEAT_DELAY),
            **self._values,
        )
