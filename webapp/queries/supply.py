"""The items that one expert could be given now, and a random one of them. Nothing here reads a whole queue."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from webapp.models import Queue, User
from webapp.models.queues import random_seed
from webapp.models.stock import Standing
from webapp.queries.assignments import BUDGETED
from webapp.queries.plain_sql import column, id_list, rows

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
        self._values: dict[str, Any] = {"queue": queue.pk, "seen": f"%{Standing.mark(expert.pk)}%"}
        self._held = Counter(lease.item for lease in leases)
        self._taken = {
            lease.item: lease.stream
            for lease in leases
            if lease.unfinished and lease.labels + self._held[lease.item] >= queue.overlap
        }

    @cached_property
    def gold(self) -> list[int]:
        """Those that the expert has yet to see."""
        return column(
            """SELECT id FROM webapp_item WHERE queue_id = %(queue)s AND gold IS NOT NULL
            AND (SELECT seen_by FROM webapp_standing WHERE item_id = webapp_item.id) NOT LIKE %(seen)s""",
            **self._values,
        )

    @property
    def spent(self) -> int:
        return sum(labels for stream, _, labels in self._stocks if stream in BUDGETED)

    @cached_property
    def streams(self) -> dict[str, int]:
        """How many free items each has, where it has any."""
        unfinished = Counter({stream: count for stream, count, _ in self._stocks})
        if unfinished.total() <= _COUNTED_OUTRIGHT:
            free = self._by_stream(self._free)
        else:
            seen = f"{self._untaken} AND begun AND seen_by LIKE %(seen)s"
            free = unfinished - Counter(self._taken.values()) - self._by_stream(seen)
        return {stream: count for stream, count in free.items() if self._allowance or stream not in BUDGETED}

    @property
    def count(self) -> int:
        """Of the free items, as many as the budget allows."""
        budgeted = sum(count for stream, count in self.streams.items() if stream in BUDGETED)
        return sum(self.streams.values()) - budgeted + min(budgeted, self._allowance)

    def free_among(self, item_ids: Sequence[int]) -> set[int]:
        free = rows(f"SELECT item_id, stream {self._free} AND item_id IN {id_list(item_ids)}", **self._values)
        return {item for item, stream in free if self._allowance or stream not in BUDGETED}

    def at_random(self, stream: str) -> int | None:
        items = f"{self._free} AND stream = %(stream)s"
        values, found = self._values | {"stream": stream}, list[int]()
        # Half go to the latest steps, which are the ones that can still be acted on.
        is_recent = random.random() < 0.5
        # Colleagues' items go first, or a long queue would never get the overlap that agreement is measured on.
        if self._queue.overlap > 1:
            is_started = f"(begun AND labels > 0 OR item_id IN {id_list(self._held)})"
            steps = dict(rows(f"SELECT item_id, step {items} AND {is_started}", **values))
            latest = max(filter(None, steps.values()), default=0) if is_recent else 0
            found = [item for item, step in steps.items() if not latest or (step and step > latest - _RECENT_STEPS)]
        found = found or (_from_latest_steps if is_recent else _by_lot)(items, values)
        return random.choice(found) if found else None

    @cached_property
    def _stocks(self) -> list[tuple[Any, ...]]:
        return rows("SELECT stream, unfinished, labels FROM webapp_stock WHERE queue_id = %(queue)s", **self._values)

    @property
    def _allowance(self) -> int:
        return max(self._queue.budget - self.spent - sum(lease.stream in BUDGETED for lease in self._leases), 0)

    @cached_property
    def _untaken(self) -> str:
        left_out = id_list([*self._taken, *self.gold])
        return f"FROM webapp_standing WHERE queue_id = %(queue)s AND item_id NOT IN {left_out}"

    @property
    def _free(self) -> str:
        return f"{self._untaken} AND unfinished AND seen_by NOT LIKE %(seen)s"

    def _by_stream(self, items: str) -> Counter[str]:
        counts = rows(f"SELECT stream, COUNT(*) {items} GROUP BY stream", **self._values)
        return Counter(dict(counts))


def _by_lot(items: str, values: dict[str, Any]) -> list[int]:
    """The few that follow a random point in the random order, going round at its end.

    A choice among several is even, where the first alone would favour whichever follows a wide gap.
    """
    found: list[int] = []
    point = random_seed()
    for side in (">=", "<"):
        if wanted := _NEIGHBOURS - len(found):
            found += column(f"SELECT item_id {items} AND lot {side} {point} ORDER BY lot LIMIT {wanted}", **values)
    return found


def _from_latest_steps(items: str, values: dict[str, Any]) -> list[int]:
    latest = column(f"SELECT step {items} AND step IS NOT NULL ORDER BY step DESC LIMIT 1", **values)
    if not any(latest):
        return _by_lot(items, values)
    return column(f"SELECT item_id {items} AND step > {latest[0] - _RECENT_STEPS}", **values)
