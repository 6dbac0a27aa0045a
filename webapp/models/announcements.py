from django.db import models


class AnnouncementState(models.TextChoices):
    PENDING = "pending", "Waiting"
    SENT = "sent", "Sent"
    FAILED = "failed", "Failed"


class Announcement(models.Model):
    """A message on its way to the webhook. It is stored with the change that it tells of, and sent afterwards."""

    text = models.TextField(help_text="Plain text. It is escaped as it is sent.")
    path = models.TextField(blank=True, help_text="Of the page that it is about.")
    state = models.CharField(max_length=20, choices=AnnouncementState, default=AnnouncementState.PENDING)
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(help_text="Nobody may try it before then.")
    tries = models.PositiveIntegerField(default=0, help_text="Also the fencing token of whoever is sending it.")
    error = models.TextField(blank=True, help_text="Of its last try. It never holds the webhook's address.")

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["state", "due_at"])]

    def __str__(self) -> str:
        return self.text
