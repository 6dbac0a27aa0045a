"""The labels that a page of agreement or an export is about: one queue's, or a run's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Max, QuerySet
from django.utils.text import slugify

from webapp.models import Item, Label, Queue, QueueKind, Run

_BATCH = 500


@dataclass(frozen=True)
class Scope:
    of: Queue | Run
    also: Sequence[Queue] = ()  # Beside a queue.

    @cached_property
    def queues(self) -> list[Queue]:
        """Archiving an import is how a mistaken one is taken back."""
        if isinstance(self.of, Queue):
            return [self.of, *self.also]
        return list(self.of.queues.exclude(kind=QueueKind.IMPORTED, archived=True).order_by("pk"))

    @property
    def run(self) -> Run | None:
        return self.of.run if isinstance(self.of, Queue) else self.of

    @property
    def file_stem(self) -> str:
        return slugify(self.of.name) or "labels"

    def items(self) -> QuerySet[Item]:
        return Item.objects.filter(queue__in=self.queues)

    def labels(self) -> QuerySet[Label]:
        return Label.objects.filter(item__queue__in=self.queues)

    def stamp(self) -> str:
        """Changes whenever its labels or questions do. Labels are only ever added."""
        found = self.labels().aggregate(count=Count("pk"), latest=Max("created_at"))
        return repr((found, [(queue.pk, queue.definition) for queue in self.queues]))


def in_batches(ids: Sequence[int]) -> Iterator[QuerySet[Item]]:
    """A download may be slow, and holds no cursor open between these."""
    for start in range(0, len(ids), _BATCH):
        yield Item.objects.filter(pk__in=ids[start : start + _BATCH])
