"""Keeps a queue's standings and stock in step with its items, labels and assignments."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import F

from webapp.models import Assignment, AssignmentState, Item, Label, LabelKind, Queue
from webapp.models.stock import Standing, Stock

_ITEMS_AT_ONCE = 500
_FOLLOWED = ["stream", "step", "labels", "seen_by", "unfinished", "begun"]


def locked_queue(queue_id: int) -> Queue:
    """Or two experts who ask at once could both find one item free. It is taken after a Filling, before an item."""
    return Queue.objects.select_for_update(no_key=True).get(pk=queue_id)


def restock(queue: Queue, item_ids: Collection[int]) -> None:
    """After a change to these items, or to their labels or assignments. `queue` is from `locked_queue`."""
    labels, seen_by, adjudicated = Counter[int](), defaultdict(set), set()
    current = Label.objects.current().filter(item__in=item_ids).order_by()
    for item, expert, kind, declined in current.values_list("item", "expert", "kind", "definition__declined"):
        if kind == LabelKind.ADJUDICATION:
            adjudicated.add(item)
        elif kind == LabelKind.FIRST:
            labels[item] += declined != "outside_field"  # That leaves the item for someone else.
            seen_by[item] |= {expert} - {None}
    closed = Assignment.objects.filter(item__in=item_ids).exclude(state=AssignmentState.LEASED).order_by()
    for item, expert in closed.values_list("item", "expert"):
        seen_by[item].add(expert)

    before, after = [], []
    rows = Item.objects.filter(pk__in=item_ids).values_list(
        "pk", "stream", "gold", "group__step", "standing__stream", "standing__unfinished", "standing__labels"
    )
    for item, stream, gold, step, old_stream, was_unfinished, old_labels in rows:
        if old_stream:
            before.append(Standing(stream=old_stream, unfinished=was_unfinished, labels=old_labels))
        unfinished = gold is None and labels[item] < queue.overlap and item not in adjudicated
        after.append(
            Standing(
                item_id=item,
                queue=queue,
                stream=stream,
                step=step,
                labels=labels[item] if gold is None else 0,
                seen_by="".join(map(Standing.mark, sorted(seen_by[item]))),
                unfinished=unfinished,
                begun=unfinished and bool(labels[item] or seen_by[item]),
            )
        )
    Standing.objects.bulk_create(after, update_conflicts=True, unique_fields=["item"], update_fields=_FOLLOWED)
    _move_stock(queue, before, after)


def unstock(queue: Queue, item_ids: Collection[int]) -> None:
    """Before these items are deleted."""
    _move_stock(queue, Standing.objects.filter(item__in=item_ids), [])


@transaction.atomic
def recount(queue: Queue) -> None:
    """Works it all out afresh, after a change to the overlap or to many items."""
    queue = locked_queue(queue.pk)
    queue.standings.all().delete()
    queue.stocks.all().delete()
    item_ids = list(queue.items.values_list("pk", flat=True))
    for at in range(0, len(item_ids), _ITEMS_AT_ONCE):
        restock(queue, item_ids[at : at + _ITEMS_AT_ONCE])


def _move_stock(queue: Queue, before: Iterable[Standing], after: Iterable[Standing]) -> None:
    moves: dict[str, Counter[str]] = defaultdict(Counter)
    for sign, standings in ((-1, before), (1, after)):
        for each in standings:
            moves[each.stream].update(items=sign, unfinished=sign * each.unfinished, labels=sign * each.labels)
    for stream, move in moves.items():
        changes = {name: F(name) + count for name, count in move.items() if count}
        if changes and not queue.stocks.filter(stream=stream).update(**changes):
            Stock.objects.create(queue=queue, stream=stream, **move)
