"""What is left for one expert in one queue, and which of it comes next."""

import math
import random
from collections import Counter
from datetime import timedelta
from functools import cached_property
from statistics import median

from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from webapp.models import Assignment, AssignmentState, Item, Label, LabelKind, Pipeline, Queue, Stream, User
from webapp.queries.assignments import BUDGETED, counted_labels, current_queues, labels_spent, unfinished_items

# A repeat waits for this many other items or this long, so that the first answer is not simply remembered.
REPEAT_GAP = 5
_REPEAT_DELAY = timedelta(hours=1)
# However long the queue, gold items come at least this often until they are used up.
_LEAST_GOLD_SHARE = 0.1
_RECENT_STEPS = 10
# An expert's pace is that of their latest labels, once there are enough of them.
_PACE_LEAST, _PACE_MOST = 3, 20


def queues_of(expert: User) -> QuerySet[Queue]:
    return current_queues().filter(experts=expert).select_related("run")


class Outlook:
    """As things stand when it is first asked. To lease what it chooses, make it under the queue's lock."""

    def __init__(self, queue: Queue, expert: User) -> None:
        self.queue, self.expert, self.now = queue, expert, timezone.now()
        self._mine = Assignment.objects.filter(item__queue=queue, expert=expert)
        self._labels = Label.objects.current().filter(item__queue=queue, expert=expert, kind=LabelKind.FIRST)
        self._begun = self._mine.filter(state=AssignmentState.LEASED)

    @property
    def done(self) -> int:
        return self._counts[AssignmentState.DONE, False] + self._counts[AssignmentState.DONE, True]

    @cached_property
    def skipped(self) -> int:
        """Those that nobody else has finished since."""
        wanted = Q(item__in=unfinished_items(self.queue)) | Q(item__gold__isnull=False) | Q(is_repeat=True)
        return self._mine.filter(wanted, state=AssignmentState.SKIPPED).count()

    @cached_property
    def left(self) -> int:
        """Repeats to come are counted, or a total that stood still would give one away."""
        firsts = self._firsts_left + len(self._gold)
        repeats = self._repeats_due(firsts) if firsts else min(self._repeats_due(), len(self._repeatable))
        return max(firsts + repeats + self._begun.filter(is_repeat=True).count(), int(self._in_hand is not None))

    @property
    def total(self) -> int:
        return self.done + self.left

    @cached_property
    def minutes_left(self) -> int | None:
        """By the median, which one interruption does not move."""
        timed = self._labels.filter(seconds__isnull=False).order_by("-pk")[:_PACE_MOST]
        seconds = [each or 0 for each in timed.values_list("seconds", flat=True)]
        return math.ceil(median(seconds) * self.left / 60) if len(seconds) >= _PACE_LEAST else None

    @property
    def more_may_come(self) -> bool:
        """While the run goes on, unless the budget is spent."""
        run = self.queue.run
        is_going = run is not None and not run.has_ended
        return is_going and self._spent < self.queue.budget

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
        if self._in_hand:
            return self._in_hand
        return self._begun.filter(Q(item__in=self._free) | Q(item__in=self._gold) | Q(is_repeat=True)).first()

    def can_hold(self, assignment: Assignment) -> bool:
        if assignment.lease_expires_at > self.now or assignment.is_repeat or assignment.item_id in self._gold:
            return True
        return self._free.filter(pk=assignment.item_id).exists()

    def choose(self) -> tuple[int, bool] | None:
        """An item's id, and whether it is a repeat. Nothing here reads an item's words, scores or answers."""
        firsts, gold = self._firsts_left, self._gold
        if self._repeats_due() and self._repeatable and (not (firsts or gold) or random.random() < 0.5):
            return random.choice(self._repeatable), True
        if gold and random.random() < max(len(gold) / (len(gold) + firsts), _LEAST_GOLD_SHARE):
            return random.choice(gold), False
        if not firsts:
            return None
        streams = list(self._streams)
        shares = {Stream.AUDIT.value: self.queue.audit_share, Stream.TARGETED.value: 1 - self.queue.audit_share}
        (stream,) = random.choices(streams, [max(shares.get(stream, 0.5), 0.05) for stream in streams])
        item_id = self._at_random(self._free.filter(stream=stream))
        return None if item_id is None else (item_id, False)

    def _at_random(self, items: QuerySet[Item]) -> int | None:
        # Colleagues' items go first, or a long queue would never get the overlap that agreement is measured on.
        started = items.filter(Q(pk__in=counted_labels(self.queue).values("item")) | Q(pk__in=list(self._held)))
        if self.queue.overlap > 1 and started.exists():
            items = started
        # Half go to the latest steps, which are the ones that can still be acted on.
        if random.random() < 0.5 and (latest := items.aggregate(step=Max("group__step"))["step"]):
            items = items.filter(group__step__gt=latest - _RECENT_STEPS)
        return items.order_by("?").values_list("pk", flat=True).first()

    @cached_property
    def _pipelines(self) -> list[Pipeline]:
        return list(Pipeline.objects.filter(stages__queue=self.queue))

    @cached_property
    def _in_hand(self) -> Assignment | None:
        return self._begun.filter(lease_expires_at__gt=self.now).first()

    @cached_property
    def _counts(self) -> Counter[tuple[str, bool]]:
        rows = self._mine.order_by().values_list("state", "is_repeat").annotate(Count("pk"))
        return Counter({(state, is_repeat): count for state, is_repeat, count in rows})

    @cached_property
    def _leases(self) -> list[tuple[int, str]]:
        """The item and stream of each that colleagues hold."""
        live = Assignment.objects.filter(state=AssignmentState.LEASED, lease_expires_at__gt=self.now, is_repeat=False)
        others = live.filter(item__queue=self.queue, item__gold__isnull=True).exclude(expert=self.expert)
        return list(others.values_list("item", "item__stream"))

    @cached_property
    def _held(self) -> Counter[int]:
        return Counter(item_id for item_id, _ in self._leases)

    @cached_property
    def _spent(self) -> int:
        return labels_spent(self.queue)

    @cached_property
    def _allowance(self) -> int:
        return max(self.queue.budget - self._spent - sum(stream in BUDGETED for _, stream in self._leases), 0)

    def _unseen(self, items: QuerySet[Item]) -> QuerySet[Item]:
        finished = self._mine.exclude(state=AssignmentState.LEASED)
        return items.exclude(pk__in=finished.values("item")).exclude(pk__in=self._labels.values("item"))

    @cached_property
    def _free(self) -> QuerySet[Item]:
        labelled = counted_labels(self.queue).filter(item__in=list(self._held)).values_list("item", flat=True)
        taken = [item_id for item_id, count in (self._held + Counter(labelled)).items() if count >= self.queue.overlap]
        items = self._unseen(unfinished_items(self.queue)).exclude(pk__in=taken)
        return items if self._allowance else items.exclude(stream__in=BUDGETED)

    @cached_property
    def _streams(self) -> dict[str, int]:
        return dict(self._free.order_by().values_list("stream").annotate(Count("pk")))

    @property
    def _firsts_left(self) -> int:
        budgeted = sum(count for stream, count in self._streams.items() if stream in BUDGETED)
        return sum(self._streams.values()) - budgeted + min(budgeted, self._allowance)

    @cached_property
    def _gold(self) -> list[int]:
        return list(self._unseen(self.queue.items.filter(gold__isnull=False)).values_list("pk", flat=True))

    def _repeats_due(self, after_more: int = 0) -> int:
        owed = math.floor(self.queue.repeat_share * (self._counts[AssignmentState.DONE, False] + after_more) + 1e-9)
        return max(owed - sum(count for (_, is_repeat), count in self._counts.items() if is_repeat), 0)

    @cached_property
    def _repeatable(self) -> list[int]:
        if not self._repeats_due():
            return []
        done = self._mine.filter(state=AssignmentState.DONE)
        fresh = done.filter(answered_at__gt=self.now - _REPEAT_DELAY).order_by("-answered_at")[:REPEAT_GAP]
        answered = self._labels.filter(definition__declined__isnull=True, item__in=done.values("item"))
        spaced = answered.exclude(item__in=list(fresh.values_list("item", flat=True)))
        once = spaced.exclude(item__in=self._mine.filter(is_repeat=True).values("item"))
        return list(once.values_list("item", flat=True))
