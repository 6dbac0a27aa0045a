import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from webapp.models.queues import Stream
from webapp.review.answers import Answers


class LabelKind(models.TextChoices):
    FIRST = "first", "Label"
    REPEAT = "repeat", "Blind repeat"
    ADJUDICATION = "adjudication", "Adjudication"


class LabelQuerySet(models.QuerySet["Label"]):
    def current(self) -> "LabelQuerySet":
        return self.filter(successor=None, withdrawn=False)


class Label(models.Model):
    """Append-only. An edit is a new label that supersedes the old, and so is a withdrawal."""

    item = models.ForeignKey("Item", models.PROTECT, related_name="labels")
    expert = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="labels")
    rater = models.CharField(max_length=255, help_text="The expert's username, or the name in an imported file.")
    kind = models.CharField(max_length=20, choices=LabelKind, default=LabelKind.FIRST)
    submission = models.UUIDField(default=uuid.uuid4, unique=True, help_text="Sent twice, it makes one label.")
    supersedes = models.OneToOneField("self", models.PROTECT, null=True, related_name="successor")
    withdrawn = models.BooleanField(default=False)

    definition = models.JSONField(help_text="Its Answers.")
    blind = models.BooleanField(help_text="No score and no colleague's label was in sight.")
    stream = models.CharField(max_length=20, choices=Stream)
    rubric_version = models.ForeignKey("RubricVersion", models.PROTECT, null=True, related_name="+")
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = LabelQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.rater}'s label of item {self.item_id}"

    def save(self, *arguments: Any, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("A label never changes. Supersede it.")
        super().save(*arguments, **options)

    @cached_property
    def answers(self) -> Answers:
        return Answers.model_validate(self.definition)
