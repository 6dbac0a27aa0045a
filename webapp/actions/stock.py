"""Keeps a queue's standings and stock in step with its items, labels and assignments."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import F

from webapp.models import Item, LabelKind, Queue
from webapp.models.stock import Standing, Stock
from webapp.queries.plain_sql import id_list, rows

_ITEMS_AT_ONCE = 500
_FOLLOWED = ["stream", "step", "labels", "seen_by", "unfinished", "begun"]


def locked_queue(queue_id: int) -> Queue:
    """Or two experts who ask at once could both find one item free. It is taken after a Filling, before an item."""
    return Queue.objects.select_for_update(no_key=True).get(pk=queue_id)


def restock(queue: Queue, item_ids: Collection[int]) -> None:
    """After a change to these items, or to their labels or assignments. `queue` is from `locked_queue`."""
    ids, labels, adjudicated = id_list(item_ids), Counter[int](), set()
    seen_by: dict[int, set[int]] = defaultdict(set)
    for item, expert, kind, definition in rows(
        f"""SELECT item_id, expert_id, kind, definition FROM webapp_label label WHERE item_id IN {ids}
        AND NOT withdrawn AND (SELECT id FROM webapp_label later WHERE later.supersedes_id = label.id) IS NULL"""
    ):
        if kind == LabelKind.ADJUDICATION:
            adjudicated.add(item)
        elif kind == LabelKind.FIRST:
            labels[item] += json.loads(definition).get("declined") != "outside_field"  # That is left for another.
            seen_by[item] |= {expert} - {None}
    closed = f"SELECT item_id, expert_id FROM webapp_assignment WHERE item_id IN {ids} AND state <> 'leased'"
    for item, expert in rows(closed):
        seen_by[item].add(expert)

    before, after = [], []
    for item, stream, is_gold, step, old_stream, was_unfinished, old_labels in rows(
        f"""SELECT item.id, item.stream, gold IS NOT NULL, (SELECT step FROM webapp_group WHERE id = item.group_id),
            standing.stream, unfinished, labels
        FROM webapp_item item LEFT JOIN webapp_standing standing ON item_id = item.id WHERE item.id IN {ids}"""
    ):
        if old_stream:
            before.append(Standing(stream=old_stream, unfinished=was_unfinished, labels=old_labels))
        unfinished = not is_gold and labels[item] < queue.overlap and item not in adjudicated
        after.append(
            Standing(
                item_id=item,
                queue=queue,
                stream=stream,
                step=step,
                labels=0 if is_gold else labels[item],
                seen_by="".join(map(Standing.mark, sorted(seen_by[item]))),
                unfinished=unfinished,
                begun=unfinished and bool(labels[item] or seen_by[item]),
            )
        )
    Standing.objects.bulk_create(after, update_conflicts=True, unique_fields=["item"], update_fields=_FOLLOWED)
    _move_stock(queue, before, after)


def stock_new(queue: Queue, item: Item) -> None:
    """Quicker than `restock`, for an item that has just been made."""
    step, unfinished = item.group.step if item.group else None, item.gold is None
    standing = Standing.objects.create(
        item=item, queue=queue, stream=item.stream, step=step, unfinished=unfinished, begun=False
    )
    _move_stock(queue, [], [standing])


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
        if changes and not Stock.objects.filter(queue=queue, stream=stream).update(**changes):
            Stock.objects.create(queue=queue, stream=stream, **move)
