"""The items that one expert could be given now, and a random one of them. Nothing here reads a whole queue."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from webapp.models import Queue, User
from webapp.models.queues import random_seed
from webapp.models.stock import Standing
from webapp.queries.assignments import BUDGETED

_RECENT_STEPS = 10
_NEIGHBOURS = 16
_COUNTED_OUTRIGHT = 50


class Lease(NamedTuple):
    """A colleague's, of an item that is not gold."""

    item: int
    stream: str
    labels: int
    unfinished: bool


class Supply:
    def __init__(self, queue: Queue, expert: User, leases: Sequence[Lease]) -> None:
        self._queue, self._leases = queue, leases
        self._mark = Standing.mark(expert.pk)
        self._held = Counter(lease.item for lease in leases)
        self._taken = {
            lease.item: lease.stream
            for lease in leases
            if lease.unfinished and lease.labels + self._held[lease.item] >= queue.overlap
        }

    @cached_property
    def gold(self) -> list[int]:
        """Those that the expert has yet to see."""
        unseen = self._queue.items.filter(gold__isnull=False).exclude(standing__seen_by__contains=self._mark)
        return list(unseen.order_by().values_list("pk", flat=True))

    @property
    def spent(self) -> int:
        return sum(labels for stream, _, labels in self._stocks if stream in BUDGETED)

    @cached_property
    def streams(self) -> dict[str, int]:
        """How many free items each has, where it has any."""
        unfinished = Counter({stream: count for stream, count, _ in self._stocks})
        if unfinished.total() <= _COUNTED_OUTRIGHT:
            free = _by_stream(self._free)
        else:
            seen = self._untaken.filter(begun=True, seen_by__contains=self._mark)
            free = unfinished - Counter(self._taken.values()) - _by_stream(seen)
        return {stream: count for stream, count in free.items() if self._allowance or stream not in BUDGETED}

    @property
    def count(self) -> int:
        """Of the free items, as many as the budget allows."""
        budgeted = sum(count for stream, count in self.streams.items() if stream in BUDGETED)
        return sum(self.streams.values()) - budgeted + min(budgeted, self._allowance)

    def free_among(self, item_ids: Sequence[int]) -> set[int]:
        items = self._free if self._allowance else self._free.exclude(stream__in=BUDGETED)
        return set(items.filter(item__in=item_ids).values_list("item", flat=True))

    def at_random(self, stream: str) -> int | None:
        items = self._free.filter(stream=stream)
        # Half go to the latest steps, which are the ones that can still be acted on.
        draw = _from_latest_steps if random.random() < 0.5 else _by_lot
        # Colleagues' items go first, or a long queue would never get the overlap that agreement is measured on.
        if self._queue.overlap > 1:
            started = items.filter(Q(begun=True, labels__gt=0) | Q(item__in=list(self._held)))
            if (item_id := draw(started)) is not None:
                return item_id
        return draw(items)

    @cached_property
    def _stocks(self) -> list[tuple[str, int, int]]:
        return list(self._queue.stocks.values_list("stream", "unfinished", "labels"))

    @property
    def _allowance(self) -> int:
        return max(self._queue.budget - self.spent - sum(lease.stream in BUDGETED for lease in self._leases), 0)

    @cached_property
    def _untaken(self) -> QuerySet[Standing]:
        return Standing.objects.filter(~Q(item__in=[*self._taken, *self.gold]), queue=self._queue)

    @cached_property
    def _free(self) -> QuerySet[Standing]:
        return self._untaken.filter(~Q(seen_by__contains=self._mark), unfinished=True)


def near(rows: QuerySet[Any, Any], field: str, point: object) -> list[int]:
    """The items of the few rows that follow a point in a random order, going round at its end.

    A choice among several is even, where the first alone would favour whichever follows a wide gap.
    """
    ordered = rows.order_by(field).values_list("item", flat=True)
    found = list(ordered.filter(**{f"{field}__gte": point})[:_NEIGHBOURS])
    if len(found) < _NEIGHBOURS:
        found += ordered.filter(**{f"{field}__lt": point})[: _NEIGHBOURS - len(found)]
    return found


def _by_stream(items: QuerySet[Standing]) -> Counter[str]:
    return Counter(dict(items.values_list("stream").annotate(Count("pk"))))


def _by_lot(items: QuerySet[Standing]) -> int | None:
    found = near(items, "lot", random_seed())
    return random.choice(found) if found else None


def _from_latest_steps(items: QuerySet[Standing]) -> int | None:
    latest = items.filter(step__isnull=False).order_by("-step").values_list("step", flat=True).first()
    if not latest:
        return _by_lot(items)
    found = list(items.filter(step__gt=latest - _RECENT_STEPS).values_list("item", flat=True))
    return random.choice(found) if found else None
