"""What the artefact store holds. These tables are empty unless GRADELOOP_ARTEFACT_URL is set."""

import uuid

from django.db import models
from django.db.models.functions import Now


class StoredState(models.TextChoices):
    SENDING = "sending"
    WHOLE = "whole"
    REPLACED = "replaced"
    REMOVED = "removed"


class StoredFile(models.Model):
    """One version of a file. Its row comes before its object and goes after it, so that no object is lost track of."""

    name = models.TextField(db_index=True, help_text="Its path in any home.")
    key = models.TextField(db_index=True, help_text="Its object, which is never overwritten. Forks share some.")
    size = models.PositiveBigIntegerField()
    modified_ns = models.BigIntegerField(help_text="With the size, it tells whether a home's copy is this version.")
    state = models.CharField(max_length=10, choices=StoredState, default=StoredState.SENDING, db_index=True)
    changed_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=models.Q(state="whole"), name="one_whole_version")
        ]

    def __str__(self) -> str:
        return self.name


class Removal(models.Model):
    """Tells every home, however long it has been away, to drop its copies of what was under a name."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.TextField()
    made_at = models.DateTimeField(db_default=Now(), db_index=True)

    def __str__(self) -> str:
        return self.name
