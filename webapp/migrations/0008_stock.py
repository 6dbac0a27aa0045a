"""Gives the queues that exist already their standings and stock, and assignments their queue."""

from collections import Counter, defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Count, OuterRef, Q, Subquery, Sum


def take_stock(apps: Any, _editor: Any) -> None:
    Assignment, Item, Label, Queue, Standing, Stock = (
        apps.get_model("webapp", name) for name in ("Assignment", "Item", "Label", "Queue", "Standing", "Stock")
    )
    Assignment.objects.update(queue=Subquery(Item.objects.filter(pk=OuterRef("item")).values("queue")))
    Standing.objects.all().delete()
    Stock.objects.all().delete()
    for queue in Queue.objects.all():
        labels, adjudicated = Counter[int](), set()
        seen_by: dict[int, set[int]] = defaultdict(set)
        current = Label.objects.filter(item__queue=queue, successor=None, withdrawn=False)
        for item, expert, kind, declined in current.values_list("item", "expert", "kind", "definition__declined"):
            if kind == "adjudication":
                adjudicated.add(item)
            elif kind == "first":
                labels[item] += declined != "outside_field"
                seen_by[item] |= {expert} - {None}
        for item, expert in Assignment.objects.filter(~Q(state="leased"), queue=queue).values_list("item", "expert"):
            seen_by[item].add(expert)
        standings = []
        for item, stream, gold, step in queue.items.values_list("pk", "stream", "gold", "group__step"):
            unfinished = gold is None and labels[item] < queue.overlap and item not in adjudicated
            standings.append(
                Standing(
                    item_id=item,
                    queue=queue,
                    stream=stream,
                    step=step,
                    labels=labels[item] if gold is None else 0,
                    seen_by="".join(f"[{expert}]" for expert in sorted(seen_by[item])),
                    unfinished=unfinished,
                    begun=unfinished and bool(labels[item] or seen_by[item]),
                )
            )
        Standing.objects.bulk_create(standings, 500)
    by_stream = Standing.objects.values_list("queue", "stream")
    sums = by_stream.annotate(every=Count("pk"), open=Count("pk", filter=Q(unfinished=True)), given=Sum("labels"))
    Stock.objects.bulk_create(
        Stock(queue_id=queue, stream=stream, items=items, unfinished=unfinished, labels=labels)
        for queue, stream, items, unfinished, labels in sums
    )


class Migration(migrations.Migration):
    dependencies = [("webapp", "0007_rollout_search")]

    operations = [migrations.RunPython(take_stock, migrations.RunPython.noop)]
