"""How far a queue has got, and how its experts are doing."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from webapp.models import Errand, Filling, Item, Label, LabelKind, Queue, QueueKind, Run, Stream
from webapp.queries.assignments import current_queues, labels_spent, open_items, unfinished_items
from webapp.queries.item_labels import readings_of
from webapp.queries.streams import labels_asked_for
from webapp.review.answers import Answers
from webapp.review.readings import disagree, matches

_CRITERIA_SHOWN, _NOTES_SHOWN = 10, 5


@dataclass(frozen=True)
class Progress:
    items: dict[str, int]  # By stream, with "all" and "gold".
    finished: int
    open: int
    spent: int
    asked_for: int
    unused: int  # Of the budget, once no more items are coming.
    errand: Errand | None
    embedding_error: str
    audit_ends_at: int | None  # Where the run has steps to come that no draw covers.

    @property
    def to_finish(self) -> int:
        return self.items["all"] - self.items["gold"]


@dataclass
class ExpertRecord:
    name: str
    labels: int = 0
    declined: int = 0
    latest: datetime | None = None
    seconds: list[float] = field(default_factory=list)
    # Whether each answer matched the known one, or their own earlier one.
    gold: list[bool] = field(default_factory=list)
    repeats: list[bool] = field(default_factory=list)

    @property
    def pace(self) -> float | None:
        return median(self.seconds) if self.seconds else None


@dataclass
class Objected:
    criterion: str
    count: int = 0
    notes: list[tuple[Label, str]] = field(default_factory=list)


def listed(queues: QuerySet[Queue]) -> QuerySet[Queue]:
    labels = Label.objects.current().filter(item__queue=OuterRef("pk"), kind=LabelKind.FIRST).order_by()
    label_count = Subquery(labels.values("item__queue").annotate(count=Count("pk")).values("count"))
    items = Item.objects.filter(queue=OuterRef("pk")).order_by()
    item_count = Subquery(items.values("queue").annotate(count=Count("pk")).values("count"))
    counted = queues.annotate(item_count=Coalesce(item_count, 0), label_count=Coalesce(label_count, 0))
    return counted.select_related("run", "stage__pipeline", "blind_test").prefetch_related("experts")


def idle_queues(run: Run) -> list[Queue]:
    """Those in which an expert would find nothing to do."""
    return [queue for queue in current_queues().filter(run=run) if not open_items(queue).exists()]


def progress(queue: Queue) -> Progress:
    items = queue.items.aggregate(
        all=Count("pk"),
        gold=Count("pk", filter=Q(gold__isnull=False)),
        # In the same query, since items arrive while a page is made.
        unfinished=Count("pk", filter=Q(pk__in=unfinished_items(queue))),
        **{stream: Count("pk", filter=Q(stream=stream)) for stream in Stream.values},
    )
    filling = Filling.objects.filter(queue=queue).select_related("errand").first() or Filling()
    covered = max((draw.until for draw in filling.draws if not draw.extra), default=None)
    is_outrun = covered is not None and queue.run and not queue.run.has_ended and covered < queue.run.spec.steps
    asked_for, is_choosing = labels_asked_for(queue), filling.errand and filling.errand.is_pending
    is_over = queue.kind == QueueKind.EXPERTS and queue.run and queue.run.has_ended and not is_choosing
    return Progress(
        items,
        finished=items["all"] - items["gold"] - items["unfinished"],
        open=open_items(queue).count() if queue.kind == QueueKind.EXPERTS else 0,
        spent=labels_spent(queue),
        asked_for=asked_for,
        unused=max(queue.budget - queue.budget % queue.overlap - asked_for, 0) if is_over else 0,
        errand=filling.errand,
        embedding_error=filling.embedding_error,
        audit_ends_at=covered if is_outrun else None,
    )


def expert_records(queue: Queue) -> list[ExpertRecord]:
    records = {expert.username: ExpertRecord(expert.username) for expert in queue.experts.all()}
    given = _current(queue).filter(kind=LabelKind.FIRST)
    for name, seconds, at, declined in given.values_list("rater", "seconds", "created_at", "definition__declined"):
        record = records.setdefault(name, ExpertRecord(name))
        record.labels, record.declined, record.latest = record.labels + 1, record.declined + bool(declined), at
        record.seconds += [] if seconds is None else [seconds]

    repeats = {(label.item_id, label.rater): label for label in _current(queue).filter(kind=LabelKind.REPEAT)}
    repeated = Label.objects.filter(kind=LabelKind.REPEAT, item=OuterRef("item"), rater=OuterRef("rater"))
    for label in given.filter(Q(item__gold__isnull=False) | Exists(repeated)).prefetch_related(
        "item__queue", "item__replies"
    ):
        item, record = label.item, records.setdefault(label.rater, ExpertRecord(label.rater))
        own = readings_of(item, label.answers)
        if known := item.gold_answers:
            record.gold += matches(own, readings_of(item, known))
        if repeat := repeats.get((item.pk, label.rater)):
            record.repeats += matches(own, readings_of(item, repeat.answers))
    return sorted(records.values(), key=lambda record: (-record.labels, record.name))


def objections(queue: Queue) -> list[Objected]:
    """The criteria that experts call wrong most often, each with its latest notes."""
    found: dict[str, Objected] = {}
    labels = _current(queue).filter(definition__has_key="objections").exclude(kind=LabelKind.REPEAT)
    for label in labels.reverse().prefetch_related("item"):
        for objection in label.answers.objections:
            if objection.criterion < len(label.item.criteria):
                text = label.item.criteria[objection.criterion].text
                objected = found.setdefault(text, Objected(text))
                objected.count += 1
                if objection.note and len(objected.notes) < _NOTES_SHOWN:
                    objected.notes.append((label, objection.note))
    return sorted(found.values(), key=lambda objected: -objected.count)[:_CRITERIA_SHOWN]


def disputed(queue: Queue) -> list[int]:
    """The ids of the items on which experts disagree, and which nobody has adjudicated."""
    first = _current(queue).filter(kind=LabelKind.FIRST, item__gold__isnull=True).order_by()
    several = first.values("item").annotate(count=Count("pk")).filter(count__gt=1).values("item")
    settled = _current(queue).filter(kind=LabelKind.ADJUDICATION).values("item")
    by_item = defaultdict(list)
    for item, definition in first.filter(item__in=several).exclude(item__in=settled).values_list("item", "definition"):
        by_item[item].append(definition)
    differing = {item: given for item, given in by_item.items() if any(each != given[0] for each in given)}
    return sorted(item for item, given in differing.items() if disagree(list(map(Answers.model_validate, given))))


def _current(queue: Queue) -> QuerySet[Label]:
    return Label.objects.current().filter(item__queue=queue)
