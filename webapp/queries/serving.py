"""What is left for one expert in one queue, and which of it comes next."""

import math
import random
from collections import Counter
from datetime import timedelta
from functools import cached_property
from statistics import median
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from webapp.models import Assignment, AssignmentState, Label, LabelKind, Pipeline, Queue, Stream, User
from webapp.queries.assignments import current_queues
from webapp.queries.supply import Lease, Supply, near

# A repeat waits for this many other items or this long, so that the first answer is not simply remembered.
REPEAT_GAP = 5
_REPEAT_DELAY = timedelta(hours=1)
# However long the queue, gold items come at least this often until they are used up.
_LEAST_GOLD_SHARE = 0.1
# An expert's pace is that of their latest labels, once there are enough of them.
_PACE_LEAST, _PACE_MOST = 3, 20


def queues_of(expert: User) -> QuerySet[Queue]:
    return current_queues().filter(experts=expert).select_related("run")


class Outlook:
    """As things stand when it is first asked. To lease what it chooses, make it under the queue's lock."""

    def __init__(self, queue: Queue, expert: User) -> None:
        self.queue, self.expert, self.now = queue, expert, timezone.now()
        self._mine = Assignment.objects.filter(queue=queue, expert=expert)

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
            repeats = self._repeatable()[:repeats].count()
        in_hand = any(each.lease_expires_at > self.now for each in self._begun)
        return max(firsts + repeats + sum(each.is_repeat for each in self._begun), int(in_hand))

    @property
    def total(self) -> int:
        return self.done + self.left

    @cached_property
    def minutes_left(self) -> int | None:
        """By the median, which one interruption does not move."""
        timed = self._labels(item__queue=self.queue, seconds__isnull=False).order_by("-pk")[:_PACE_MOST]
        seconds = [each or 0 for each in timed.values_list("seconds", flat=True)]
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

    def begun(self) -> Assignment | None:
        """One that the expert holds, or let lapse and nobody else has taken."""
        if not self._begun:
            return None
        found = next((each for each in self._begun if each.lease_expires_at > self.now), None)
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
        if wants_repeat and (repeatable := near(self._repeatable(), "pk", UUID(int=random.getrandbits(128)))):
            return random.choice(repeatable), True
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
        rows = self._mine.order_by().values_list("state", "is_repeat").annotate(count=Count("*"))
        return Counter({(state, is_repeat): count for state, is_repeat, count in rows})

    @cached_property
    def _leased(self) -> list[Any]:
        """The expert's own, lapsed or not, and those that colleagues hold."""
        live = Q(lease_expires_at__gt=self.now, is_repeat=False, item__gold__isnull=True)
        leased = Assignment.objects.filter(live | Q(expert=self.expert), queue=self.queue, state=AssignmentState.LEASED)
        standing = (f"item__standing__{field}" for field in Lease._fields[1:])
        return list(leased.values_list("pk", "expert", "is_repeat", "lease_expires_at", "item", *standing, named=True))

    @cached_property
    def _begun(self) -> list[Any]:
        return [each for each in self._leased if each.expert == self.expert.pk]

    @cached_property
    def _supply(self) -> Supply:
        others = [Lease(*each[-len(Lease._fields) :]) for each in self._leased if each.expert != self.expert.pk]
        return Supply(self.queue, self.expert, others)

    def _labels(self, **conditions: Any) -> QuerySet[Label]:
        return Label.objects.current().filter(expert=self.expert, kind=LabelKind.FIRST, **conditions)

    def _repeats_due(self, after_more: int = 0) -> int:
        owed = math.floor(self.queue.repeat_share * (self._counts[AssignmentState.DONE, False] + after_more) + 1e-9)
        return max(owed - sum(count for (_, is_repeat), count in self._counts.items() if is_repeat), 0)

    def _repeatable(self) -> QuerySet[Assignment]:
        done = self._mine.filter(state=AssignmentState.DONE)
        fresh = done.filter(answered_at__gt=self.now - _REPEAT_DELAY).order_by("-answered_at")[:REPEAT_GAP]
        answered = self._labels(item=OuterRef("item"), definition__declined__isnull=True)
        repeated = Assignment.objects.filter(item=OuterRef("item"), expert=self.expert, is_repeat=True)
        return done.filter(Exists(answered), ~Exists(repeated), ~Q(pk__in=fresh.values("pk")))
