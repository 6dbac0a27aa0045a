from django.db import models
from django.urls import reverse

from webapp.models.versions import Named


class Sweep(Named):
    """Runs that differ only in some settings, and in their seeds."""

    axes = models.JSONField(help_text="Pairs of a setting's name and its values.")
    seeds = models.JSONField()

    class Meta:
        ordering = ["-pk"]

    def get_absolute_url(self) -> str:
        return reverse("sweep", args=[self.pk])
