import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp.models.labels import Label, LabelKind


class AssignmentState(models.TextChoices):
    LEASED = "leased"
    DONE = "done"
    SKIPPED = "skipped"


class Assignment(models.Model):
    """An item in one expert's hands. Its id is all that the expert's pages know of the item."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    item = models.ForeignKey("Item", models.CASCADE, related_name="assignments")
    queue = models.ForeignKey(
        "Queue", models.CASCADE, null=True, db_index=False, related_name="+", help_text="Its item's, for the indexes."
    )
    expert = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="assignments")
    is_repeat = models.BooleanField(default=False)
    order = models.JSONField(help_text="The replies' positions, in the order shown.")
    state = models.CharField(max_length=20, choices=AssignmentState, default=AssignmentState.LEASED)
    created_at = models.DateTimeField(auto_now_add=True)
    lease_expires_at = models.DateTimeField()
    draft = models.JSONField(null=True, help_text="The form's unsent values, a list for each field.")
    saw_scores = models.BooleanField(default=False)
    answered_at = models.DateTimeField(null=True, help_text="Of the latest edit.")

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["item", "expert", "is_repeat"], name="item_assigned_once")]
        indexes = [
            models.Index(fields=["queue", "expert", "state", "answered_at", "is_repeat"], name="experts_assignments"),
            models.Index(fields=["queue"], condition=models.Q(state="leased"), name="leased_assignments"),
        ]

    def __str__(self) -> str:
        return f"Item {self.item_id} for {self.expert}"

    def save(self, *arguments: Any, **options: Any) -> None:
        self.queue_id = self.item.queue_id
        super().save(*arguments, **options)

    def get_absolute_url(self) -> str:
        return reverse("review_task", args=[self.pk])

    @property
    def label_kind(self) -> LabelKind:
        return LabelKind.REPEAT if self.is_repeat else LabelKind.FIRST

    def label(self) -> Label | None:
        return Label.objects.current().filter(item=self.item_id, expert=self.expert_id, kind=self.label_kind).last()
