"""A checkpoint's weights as files that need nothing of Gradeloop, and where they have been sent."""

import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.text import slugify

from webapp import artefacts
from webapp.models.errands import Errand, ErrandState
from webapp.models.versions import Authored


class ExportForm(models.TextChoices):
    ADAPTER = "adapter", "Adapter"
    MERGED = "merged", "Whole model"


class Delivery(Authored):
    """Work that an errand does, and whose outcome outlasts the errand."""

    errand = models.ForeignKey(Errand, models.SET_NULL, null=True, related_name="+")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def state(self) -> str:
        """Queued, running, done, failed or cancelled."""
        if self.finished_at:
            return ErrandState.DONE
        return self.errand.state if self.errand else ErrandState.FAILED

    @property
    def is_pending(self) -> bool:
        return self.state in (ErrandState.QUEUED, ErrandState.RUNNING)

    @property
    def error(self) -> str:
        if self.state != ErrandState.FAILED:
            return ""
        return self.errand.error if self.errand else "It was never finished."


class Export(Delivery):
    run = models.ForeignKey("Run", models.PROTECT, related_name="exports")
    step = models.PositiveIntegerField()
    form = models.CharField(max_length=20, choices=ExportForm)
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    size_bytes = models.PositiveBigIntegerField(default=0)
    contents = models.JSONField(null=True, help_text="An ExportContents: what it takes to load the files.")

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["run", "step", "form"], name="one_export_a_step_and_form")]

    def __str__(self) -> str:
        return f"Export of run {self.run_id} at step {self.step}"

    def get_absolute_url(self) -> str:
        return f"{reverse('run_weights', args=[self.run_id])}#export-{self.pk}"

    @property
    def name(self) -> str:
        """That of its archive, and of the one folder in it."""
        return export_name(self.run.name, self.step, self.form)

    @property
    def path(self) -> Path:
        """It is renamed into place whole."""
        return settings.ENV.folder("exports") / self.key.hex

    @property
    def is_ready(self) -> bool:
        return self.finished_at is not None and artefacts.exists(self.path)


class HubPush(Delivery):
    export = models.ForeignKey(Export, models.CASCADE, related_name="pushes")
    repository = models.CharField(max_length=200)
    private = models.BooleanField(help_text="As asked for, and once it is finished, as the repository is.")
    overwrite = models.BooleanField(help_text="Whether a repository's files may be replaced.")
    url = models.URLField(max_length=500, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Push to {self.repository}"


def export_name(run_name: str, step: int, form: str) -> str:
    return f"{slugify(run_name)[:60].strip('-_') or 'run'}-step-{step}-{form}"
