"""A page of the rollouts that match. It starts from a neighbour, and counts only a little way on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from webapp.models import Rollout, Run
from webapp.queries.rollout_order import Order
from webapp.queries.rollout_text import has_text, with_text

_LOOK_AHEAD = 1000
_READ_FIRST, _READ_AT_MOST = 500, 5000  # Rollouts whose text is read, before turning to an index.


@dataclass(frozen=True)
class Matches:
    run: Run
    rollouts: QuerySet[Rollout]  # Filtered by all but the text.
    text: str
    order: Order

    def ids(self, order: Order, least: int, after: Rollout | None, skip: int = 0) -> tuple[list[int], bool]:
        """That many if there are, and more where they cost little. Also whether they are all that there are."""
        if not self.text:
            count = max(least, _LOOK_AHEAD)
            found = order.ids(self.rollouts, count, after, skip)
            return found, len(found) < count
        if skip > _READ_AT_MOST:
            found = order.ids(self.rollouts.filter(has_text(self.text)), least, after, skip)
            return found, len(found) < least
        found, is_all = self._nearby(order, skip + least, after) or self._indexed(order, skip + least, after)
        return found[skip:], is_all

    def count(self) -> int:
        if not self.text:
            return self.rollouts.count()
        by_answer, by_group = (part.order_by().values("pk") for part in with_text(self.run, self.rollouts, self.text))
        return by_answer.union(by_group).count()

    def neighbour(self, pk: int | None) -> Rollout | None:
        return Rollout.objects.filter(pk=pk, group_run_id=self.run.pk).first() if pk else None

    def _nearby(self, order: Order, least: int, after: Rollout | None) -> tuple[list[int], bool] | None:
        """An index is slow on common text, of which the next few rollouts have enough."""
        reach = _READ_FIRST
        while reach <= _READ_AT_MOST:
            nearest = order.ids(self.rollouts, reach, after)
            matching = Rollout.objects.filter(has_text(self.text), pk__in=nearest).order_by()
            hits = set(matching.values_list("pk", flat=True))
            if len(hits) >= least or len(nearest) < reach:
                return [pk for pk in nearest if pk in hits], len(nearest) < reach
            reach = reach * least * 3 // (2 * len(hits) + 1) + reach  # Enough at that rate, with some to spare.
        return None

    def _indexed(self, order: Order, least: int, after: Rollout | None) -> tuple[list[int], bool]:
        count, order = max(least, _LOOK_AHEAD), replace(order, sorts=True)
        parts = with_text(self.run, self.rollouts, self.text)
        either = [pk for part in parts for pk in order.ids(part, count, after)]
        found = order.ids(Rollout.objects.filter(pk__in=either), count)
        return found, len(found) < count


@dataclass(frozen=True)
class RolloutPage:
    rollouts: list[Rollout]
    number: int
    start_index: int
    count: int
    is_count_exact: bool
    has_next: bool

    def __iter__(self) -> Iterator[Rollout]:
        return iter(self.rollouts)

    @property
    def end_index(self) -> int:
        return self.start_index + len(self.rollouts) - 1


def rollout_page(
    matches: Matches,
    size: int,
    number: int = 1,
    *,
    after: int | None = None,
    before: int | None = None,
    count_all: bool = False,
) -> RolloutPage:
    """`after` and `before` are the ids of neighbours. With neither, all the earlier pages must be walked through."""
    start = matches.neighbour(after)
    if end := matches.neighbour(before):
        earlier, _ = matches.ids(matches.order.backwards(), size + 1, end)
        start = matches.neighbour(earlier[size]) if len(earlier) > size else None
        number = number if start else 1
    number = max(number, 2) if start else number  # A live run may have put more in front.
    passed = (number - 1) * size
    ids, is_all = matches.ids(matches.order, size + 1, start, skip=0 if start else passed)
    if passed and not ids:  # Past the end, so the last page.
        number = max(matches.count() - 1, 0) // size + 1
        passed = (number - 1) * size
        ids, is_all = matches.ids(matches.order, size + 1, None, skip=passed)
    count = passed + len(ids)
    if count_all or (is_all and start and count < _LOOK_AHEAD):  # More may have come since the first page.
        count = matches.count()
        passed = count - len(ids) if is_all else passed
    shown = in_given_order(Rollout.objects.select_related("group"), ids[:size])
    return RolloutPage(shown, number, passed + 1, count, is_all or count_all, has_next=len(ids) > size)


def in_given_order(rollouts: QuerySet[Rollout], ids: list[int]) -> list[Rollout]:
    found = rollouts.order_by().in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]
