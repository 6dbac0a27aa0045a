import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.text import slugify

from webapp import artefacts
from webapp.importers.table import Source
from webapp.models.errands import Errand
from webapp.models.results import Split
from webapp.models.versions import Authored, Named, Version
from webapp.stored.indexes import listed_positions

_LONGEST_PROMPTS = 200


class Dataset(Named):
    pipeline = models.ForeignKey("Pipeline", models.PROTECT, null=True, related_name="made_datasets")

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])


class DatasetVersion(Version):
    """Its examples are files in the home, named by the digest of their content."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    source_name = models.CharField(max_length=255)
    hub = models.JSONField(null=True, help_text="The Hugging Face dataset, revision and splits that it came from.")
    import_settings = models.JSONField()
    train_count = models.PositiveIntegerField()
    held_out_count = models.PositiveIntegerField()
    warnings = models.JSONField(default=list)
    column_counts = models.JSONField(help_text="How many training examples have a value under each name.")
    statistics = models.JSONField(help_text="For each split, its prompts' lengths, duplicates and overlap.")
    rejected = models.JSONField(null=True, help_text="A summary of the rows that the import could not use, if any.")
    provenance = models.JSONField(
        null=True,
        help_text="Of one that a stage made: the ids of its `stage`, and of the `versions` and `queues` read.",
    )
    purged = models.JSONField(
        null=True, help_text="How many examples of each split a purge has left stand-ins for, and its former `digests`."
    )

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="dataset_version_number")]

    def __str__(self) -> str:
        return f"{self.dataset.name} v{self.number}"

    def get_absolute_url(self) -> str:
        return reverse("dataset_version", args=[self.dataset_id, self.number])

    @property
    def folder(self) -> Path:
        return settings.ENV.folder("datasets") / self.digest

    @property
    def stored_paths(self) -> list[Path]:
        """Its folder, then the file of its rejected rows and that file's index. Naming them fetches nothing."""
        if not self.rejected:
            return [self.folder]
        rows = settings.ENV.folder("datasets/rejected") / f"{self.rejected['digest']}.jsonl"
        return [self.folder, rows, rows.with_suffix(".offsets")]

    def path(self, split: str) -> Path:
        return artefacts.fetch(self.folder) / f"{Split(split).value}.jsonl"

    def count_in(self, split: str) -> int:
        return self.held_out_count if split == Split.HELD_OUT else self.train_count

    def purged_in(self, split: str) -> int:
        return self.purged[split] if self.purged else 0

    @property
    def trainable_count(self) -> int:
        return self.train_count - self.purged_in(Split.TRAIN)

    @property
    def purged_count(self) -> int:
        return sum(map(self.purged_in, Split.values))

    @property
    def is_wholly_purged(self) -> bool:
        return self.purged_count == self.train_count + self.held_out_count

    @property
    def rejected_path(self) -> Path:
        """Apart from the examples, which versions with different rejected rows may share."""
        assert self.rejected
        rows, _index = map(artefacts.fetch, self.stored_paths[1:])
        return rows

    def file_name(self, part: str, ending: str = "jsonl") -> str:
        """What a download of a split, or of another part, is called, and so what an exported run file calls it."""
        return f"{slugify(self.dataset.name) or 'dataset'}-{self.digest[:8]}.{part}.{ending}"

    def longest_prompts(self, split: str) -> list[int]:
        """The positions of the prompts with the most characters, longest first."""
        return list(listed_positions(self.path(split), "longest")[:_LONGEST_PROMPTS])


class Upload(Authored):
    """Files on their way to being a version: being downloaded, waiting for their owner's choices, or being imported."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")
    title = models.CharField(max_length=255)
    file_names = models.JSONField(help_text="The files of each split.")
    hub = models.JSONField(null=True)
    has_files = models.BooleanField(default=False)
    choices = models.JSONField(null=True, help_text="The mapping form as it was last sent.")
    errand = models.ForeignKey(Errand, models.SET_NULL, null=True, related_name="+")
    version = models.ForeignKey(DatasetVersion, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("dataset_preview", args=[self.pk])

    @property
    def folder(self) -> Path:
        return settings.ENV.folder("uploads") / self.id.hex

    @property
    def is_busy(self) -> bool:
        return self.version_id is None and self.errand is not None and self.errand.is_pending

    def sources(self, split: str) -> list[Source]:
        """Files are stored by number, so that no name from outside becomes a path."""
        artefacts.fetch(self.folder)
        return [Source(self.folder / f"{split}-{at}", name) for at, name in enumerate(self.file_names[split])]
