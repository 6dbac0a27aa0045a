"""An admin's order to remove a dataset's examples, or one of them, from everywhere. It holds none of their text."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from webapp.models.errands import Errand
from webapp.models.results import Split
from webapp.models.versions import Authored
from webapp.purging.extent import Extent


class PurgeQuerySet(models.QuerySet["Purge"]):
    def under_way(self) -> "PurgeQuerySet":
        return self.filter(confirmed_at__isnull=False, finished_at=None)


class Purge(Authored):
    """One errand finds what would go. Once that is confirmed, errands remove it, until one gets to the end."""

    version = models.ForeignKey("DatasetVersion", models.PROTECT, related_name="+")
    split = models.CharField(max_length=20, choices=Split, blank=True)
    position = models.PositiveIntegerField(null=True, help_text="Empty is every example of the version's dataset.")
    errand = models.ForeignKey(Errand, models.SET_NULL, null=True, related_name="+")
    found = models.JSONField(null=True, help_text="An Extent: what the admin is shown.")
    confirmed_at = models.DateTimeField(null=True)
    leftovers = models.JSONField(null=True, help_text="Once no row has the text: the paths in the home still to go.")
    finished_at = models.DateTimeField(null=True)

    objects = PurgeQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        if self.position is None:
            return f"All of {self.version.dataset.name}"
        return f"{Split(self.split).label} example {self.position + 1:,} of {self.version}"

    def get_absolute_url(self) -> str:
        return reverse("purge", args=[self.pk])

    @cached_property
    def extent(self) -> Extent | None:
        return None if self.found is None else Extent.model_validate(self.found)
