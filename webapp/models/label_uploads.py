import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp import artefacts
from webapp.importers.table import Source
from webapp.models.versions import Authored


class LabelUpload(Authored):
    """A file of labels that is waiting for its owner's choices, being imported, or has been."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=255)
    choices = models.JSONField(default=dict, help_text="The form as it was last sent.")
    errand = models.ForeignKey("Errand", models.SET_NULL, null=True, related_name="+")
    outcome = models.JSONField(null=True, help_text="What the import added and left out.")

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("label_upload", args=[self.pk])

    @property
    def path(self) -> Path:
        return settings.ENV.folder("uploads") / f"labels-{self.id.hex}"

    @property
    def source(self) -> Source:
        return Source(artefacts.fetch(self.path), self.title)

    @property
    def is_busy(self) -> bool:
        return self.outcome is None and self.errand is not None and self.errand.is_pending
