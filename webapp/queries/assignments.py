"""Which of a queue's items still want labels."""

from collections import Counter

from django.db.models import Count, Q, QuerySet

from webapp.models import Item, Label, LabelKind, Queue, QueueKind, Stream

BUDGETED = (Stream.AUDIT, Stream.TARGETED)


def current_queues() -> QuerySet[Queue]:
    """Those that experts work on now."""
    return Queue.objects.filter(kind=QueueKind.EXPERTS, archived=False)


def counted_labels(queue: Queue) -> QuerySet[Label]:
    """Those that count towards overlap. “Outside my field” leaves the item for someone else."""
    counts = Q(definition__declined__isnull=True) | Q(definition__declined="cant_tell")
    return Label.objects.current().filter(counts, item__queue=queue, kind=LabelKind.FIRST).order_by()


def labels_spent(queue: Queue) -> int:
    """Of the budget. Gold items and repeats check the experts rather than the run, and are outside it."""
    return counted_labels(queue).filter(item__stream__in=BUDGETED, item__gold__isnull=True).count()


def unfinished_items(queue: Queue) -> QuerySet[Item]:
    """Short of the overlap and not adjudicated. Gold items are left out: each expert gets them, whatever they hold."""
    full = counted_labels(queue).values("item").annotate(labels=Count("pk")).filter(labels__gte=queue.overlap)
    adjudicated = Label.objects.current().filter(item__queue=queue, kind=LabelKind.ADJUDICATION)
    items = queue.items.filter(gold__isnull=True)
    return items.exclude(pk__in=full.values("item")).exclude(pk__in=adjudicated.values("item"))


def labels_to_finish(queue: Queue) -> int:
    """The budget that lets every item reach the overlap. Labels beyond it, from a higher one, stay spent."""
    items = queue.items.filter(stream__in=BUDGETED, gold__isnull=True)
    counts = Counter(counted_labels(queue).values_list("item", flat=True))
    return sum(max(counts[pk], queue.overlap) for pk in items.values_list("pk", flat=True))


def open_items(queue: Queue) -> QuerySet[Item]:
    """The unfinished items that the budget still allows, leased or not."""
    items = unfinished_items(queue)
    return items if labels_spent(queue) < queue.budget else items.exclude(stream__in=BUDGETED)
