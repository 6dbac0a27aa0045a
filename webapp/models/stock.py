"""What a queue holds, kept so that serving an item reads few rows however long the queue is.

It all follows from items, labels and assignments. Whoever changes those holds the queue's lock and calls `restock`.
"""

from django.db import models
from django.db.models import Q

from webapp.models.queues import Stream, random_seed


class Standing(models.Model):
    """How far one item has got."""

    item = models.OneToOneField("Item", models.CASCADE, primary_key=True, related_name="standing")
    queue = models.ForeignKey("Queue", models.CASCADE, related_name="standings")
    stream = models.CharField(max_length=20, choices=Stream)
    step = models.PositiveIntegerField(null=True)
    lot = models.PositiveIntegerField(default=random_seed, help_text="Its place in a random order.")
    labels = models.PositiveIntegerField(default=0, help_text="Those that count towards overlap. None of a gold item.")
    seen_by = models.TextField(blank=True, help_text="A `mark` for each expert who has answered or skipped it.")
    unfinished = models.BooleanField(help_text="Short of the overlap, not adjudicated and not gold.")
    begun = models.BooleanField(help_text="Unfinished, but labelled or seen by someone.")

    class Meta:
        indexes = [
            models.Index(fields=["queue", "stream", "lot"], condition=Q(unfinished=True), name="unfinished_by_lot"),
            models.Index(fields=["queue", "stream", "step"], condition=Q(unfinished=True), name="unfinished_by_step"),
            models.Index(fields=["queue", "stream", "lot"], condition=Q(begun=True), name="begun_by_lot"),
        ]

    def __str__(self) -> str:
        return f"Standing of item {self.item_id}"

    @staticmethod
    def mark(expert_id: int) -> str:
        return f"[{expert_id}]"


class Stock(models.Model):
    """The sums of one stream's standings."""

    queue = models.ForeignKey("Queue", models.CASCADE, related_name="stocks")
    stream = models.CharField(max_length=20, choices=Stream)
    items = models.IntegerField(default=0)
    unfinished = models.IntegerField(default=0)
    labels = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["queue", "stream"], name="one_stock_a_stream")]

    def __str__(self) -> str:
        return f"Stock of the {self.stream} stream of queue {self.queue_id}"
