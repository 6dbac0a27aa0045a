"""Pipelines, and each of their stages as it ran in each round."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from webapp.models.datasets import DatasetVersion
from webapp.models.rewards import RewardVersion
from webapp.models.versions import Named
from workers.methods.stages import slot
from workers.staging.spec import PipelineSpec

SCORE = "Held-out score"


class PipelineState(models.TextChoices):
    RUNNING = "running"
    WAITING = "waiting"
    STOPPED = "stopped"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


LIVE = (PipelineState.RUNNING, PipelineState.WAITING)


class StageState(models.TextChoices):
    WORKING = "working", "Working"  # An errand is performing it.
    RUNNING = "running", "Running"  # Its run is.
    WAITING = "waiting", "Waiting for experts"
    DONE = "done", "Done"
    SKIPPED = "skipped", "Skipped"
    FAILED = "failed", "Failed"


class Pipeline(Named):
    definition = models.JSONField(help_text="A PipelineSpec, with its defaults filled in.")
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="pipelines")
    reward_version = models.ForeignKey(RewardVersion, models.PROTECT, null=True, related_name="pipelines")
    state = models.CharField(max_length=20, choices=PipelineState, default=PipelineState.RUNNING, db_index=True)
    reason = models.TextField(blank=True, help_text="Why it ended, where that was not by doing all its rounds.")

    class Meta:
        ordering = ["-pk"]

    def get_absolute_url(self) -> str:
        return reverse("pipeline", args=[self.pk])

    @cached_property
    def spec(self) -> PipelineSpec:
        return PipelineSpec.model_validate(self.definition)

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def datasets(self) -> dict[str, DatasetVersion]:
        """Those that it was given, by the names that stages are wired to."""
        others = {each.name: each.dataset_version for each in self.inputs.all() if each.dataset_version}
        return {slot.START: self.dataset_version} | others

    @property
    def rewards(self) -> dict[str, RewardVersion]:
        others = {each.name: each.reward_version for each in self.inputs.all() if each.reward_version}
        return ({slot.START: self.reward_version} if self.reward_version else {}) | others


class PipelineInput(models.Model):
    """A dataset or a reward beside the main ones."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="inputs")
    name = models.CharField(max_length=40)
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT, null=True, related_name="+")
    reward_version = models.ForeignKey(RewardVersion, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name


class Stage(models.Model):
    """Made when its turn comes, so a pipeline's last one is its current one. Round 0 only scores the starting model."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="stages")
    round = models.PositiveIntegerField()
    position = models.PositiveIntegerField(help_text="In the spec. The held-out score comes after them all.")
    name = models.CharField(max_length=40)
    definition = models.JSONField(null=True, help_text="Its settings as it ran. Empty for the held-out score.")

    state = models.CharField(max_length=20, choices=StageState, default=StageState.WORKING)
    reason = models.TextField(blank=True, help_text="Why it failed or was skipped.")
    started_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)
    errand = models.ForeignKey("Errand", models.SET_NULL, null=True, related_name="+")
    run = models.OneToOneField("Run", models.PROTECT, null=True, related_name="stage")
    queue = models.OneToOneField("Queue", models.PROTECT, null=True, related_name="stage")
    asked = models.JSONField(default=dict, help_text="The item that stands for each of its questions.")
    released = models.BooleanField(default=False, help_text="It waits for its experts no longer.")

    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT, null=True, related_name="made_by")
    reward_version = models.ForeignKey(RewardVersion, models.PROTECT, null=True, related_name="made_by")
    facts = models.JSONField(default=list, help_text="Pairs of a label and a value.")
    score = models.JSONField(null=True, help_text="The held-out reward, terms, examples, and reward `by` a column.")

    class Meta:
        ordering = ["round", "position"]
        constraints = [models.UniqueConstraint(fields=["pipeline", "round", "position"], name="stage_once_a_round")]

    def __str__(self) -> str:
        return f"{self.name}, round {self.round}" if self.round else f"{self.name}, at the start"

    def get_absolute_url(self) -> str:
        return reverse("stage", args=[self.pipeline_id, self.pk])

    @cached_property
    def method(self) -> slot.Stage | None:
        return self.definition and slot.STAGES.classes[self.definition["kind"]].model_validate(self.definition)

    @property
    def is_over(self) -> bool:
        return self.state in (StageState.DONE, StageState.SKIPPED)

    @property
    def model_path(self) -> str:
        """Of the model that it trained, if it did."""
        run = self.run if self.state == StageState.DONE else None
        return str(run.folder.output_path()) if run and run.spec.objective.makes == "model" else ""
