from django.db import models


class Announcement(models.Model):
    """A message on its way to the webhook."""

    text = models.TextField()

    def __str__(self) -> str:
        return self.text
