import re
import uuid
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PurePath

from django.conf import settings
from django.db import models
from django.urls import reverse

from rewards.refusals import Refusal
from rewards.types import REFERENCE, Example
from webapp import artefacts
from webapp.artefacts.run_folder import StoredRunFolder
from webapp.models.results import Split
from webapp.models.rewards import RewardVersion
from webapp.models.switches import RewardSwitch
from webapp.models.versions import Named
from workers.concealment import Concealed, places_of
from workers.examples import ExampleFile
from workers.folder import RunFolder
from workers.methods.objectives.distillation import Distillation
from workers.methods.objectives.grpo import Grpo
from workers.methods.objectives.slot import OBJECTIVES, Objective
from workers.recipes import recipes
from workers.spec import RunSpec

# Versions never change, and opening one reads its whole index.
_example_file = lru_cache(maxsize=8)(ExampleFile)
_EXAMPLES_SAMPLED = 200
HIGHEST_PRIORITY = 100
_IN_A_RUNS_FOLDER = re.compile(r"/(?P<key>[0-9a-f]{32})/(?:model|checkpoints/step-(?P<step>[0-9]+))/?$")


class RunState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    STOPPING = "stopping"
    STOPPED = "stopped"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Outcome(models.TextChoices):
    """How an attempt ended."""

    SUCCEEDED = "succeeded"
    STOPPED = "stopped"
    PAUSED = "paused"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class Run(Named):
    # The folder is not named by the id: a home may outlive its database, and ids would then be used again.
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    definition = models.JSONField(help_text="A RunSpec, with its defaults filled in.")
    dataset_version = models.ForeignKey("DatasetVersion", models.PROTECT, related_name="runs")
    reward_version = models.ForeignKey("RewardVersion", models.PROTECT, null=True, related_name="runs")
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="forks")
    forked_at_step = models.PositiveIntegerField(null=True, help_text="The parent's checkpoint that it began from.")
    sweep = models.ForeignKey("Sweep", models.PROTECT, null=True, related_name="runs")
    notes = models.TextField(blank=True)

    state = models.CharField(max_length=20, choices=RunState, default=RunState.QUEUED)
    queued_at = models.DateTimeField()
    priority = models.SmallIntegerField(default=0, help_text="Higher is nearer the head of the queue.")
    attempt_number = models.PositiveIntegerField(default=0, help_text="The fencing token: only this attempt may write.")
    interruptions = models.PositiveIntegerField(default=0, help_text="Since the last checkpoint.")
    sequence = models.PositiveBigIntegerField(default=0, help_text="Rises with every change that a page should show.")

    step = models.PositiveIntegerField(default=0)
    activity = models.TextField(blank=True)
    notices = models.JSONField(default=list)
    reason = models.TextField(blank=True)
    advice = models.TextField(blank=True)
    pausing_for = models.TextField(blank=True, help_text="Why it is to wait, until its engine has saved a checkpoint.")
    pruned_at = models.DateTimeField(null=True, help_text="When retention last deleted its old rollouts and traces.")

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["state", "queued_at"])]

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @cached_property
    def spec(self) -> RunSpec:
        # One stored without this setting never ranked its checkpoints, so what it called best on resuming might not be.
        return RunSpec.model_validate({"keep_best": False} | self.definition)

    @property
    def method_title(self) -> str:
        """Its objective's or, for GRPO, its recipe's."""
        recipe = recipes().get(self.definition.get("recipe", ""))
        is_variant = recipe and isinstance(self.objective, Grpo) and "objective" not in recipe.settings
        return recipe.title if recipe and is_variant else self.objective.title

    @cached_property
    def objective(self) -> Objective:
        """Read apart from its other settings, which a list has no need of. The first runs had none, and are GRPO."""
        stored = self.definition.get("objective")
        return OBJECTIVES.classes[stored["kind"]].model_validate(stored) if stored else Grpo()

    @property
    def is_steered(self) -> bool:
        """Whether a reward decides what it learns, so that switching or repairing the reward would matter."""
        return self.objective.trains and self.objective.needs_reward

    @property
    def has_scored_rollouts(self) -> bool:
        """Whether its steps give experts and an audit anything to check."""
        return self.objective.has_rollouts and self.reward_version_id is not None

    @property
    def evaluates(self) -> bool:
        return bool(self.definition.get("evaluate", True) and self.dataset_version.held_out_count)

    @property
    def answers_held_out(self) -> bool:
        """Whether its model answers the held-out examples, for its reward to score."""
        is_asked = self.objective.makes == "model" or self.objective.needs_reward
        return is_asked and self.reward_version_id is not None and self.evaluates

    @property
    def stores_rollouts(self) -> bool:
        return self.objective.has_rollouts or self.answers_held_out

    @property
    def last_step(self) -> int:
        """Epochs end before the planned step where examples are skipped."""
        return self.step if self.state == RunState.SUCCEEDED and self.step else int(self.definition["steps"])

    @classmethod
    def that_trained(cls, model: str) -> "Run | None":
        found = _IN_A_RUNS_FOLDER.search(model)
        return cls.objects.filter(key=found["key"]).first() if found else None

    @staticmethod
    def step_in(model: str) -> int | None:
        """That of a checkpoint's folder."""
        found = _IN_A_RUNS_FOLDER.search(model)
        return int(found["step"]) if found and found["step"] else None

    @cached_property
    def model_run(self) -> "Run | None":
        """The run that trained the model which this one starts from."""
        return Run.that_trained(self.definition["model"])

    @property
    def teacher_runs(self) -> list["Run"]:
        """Those that trained its teachers."""
        teachers = self.objective.models if isinstance(self.objective, Distillation) else ()
        return [run for run in map(Run.that_trained, teachers) if run]

    @property
    def model_name(self) -> str:
        """A hub name, the name of the run that trained it, or the last part of a folder's path."""
        model: str = self.definition["model"]
        if self.model_run:
            step = Run.step_in(model) or self.model_run.last_step
            return self.model_run.name + ("" if step == self.model_run.last_step else f" at step {step:,}")
        return PurePath(model).name if model.startswith("/") else model

    @property
    def output_path(self) -> Path | None:
        """The model or reward model that it made, if it has finished and its folder is still there."""
        if self.state != RunState.SUCCEEDED or not self.objective.trains:
            return None
        folder = self.folder
        return folder.output_path() if artefacts.exists(folder.model_path) or folder.checkpoint_steps() else None

    @property
    def folder(self) -> RunFolder:
        kind = StoredRunFolder if artefacts.has_store() else RunFolder
        return kind(settings.ENV.folder("runs") / self.key.hex)

    def examples(self, split: str) -> Sequence[Example]:
        """As rewards may read them."""
        return Concealed(_example_file(self.dataset_version.path(split)), self.spec.hidden_columns)

    @cached_property
    def hides_reference(self) -> bool:
        """Whether its examples' reference is among the hidden columns, under any name."""
        if not self.spec.hidden_columns:
            return False
        examples = islice(_example_file(self.dataset_version.path(Split.TRAIN)), _EXAMPLES_SAMPLED)
        return any(REFERENCE in places_of(example, self.spec.hidden_columns) for example in examples)

    @property
    def last_switch(self) -> RewardSwitch | None:
        """Of those that have been made."""
        return self.switches.filter(from_step__isnull=False).last()

    @property
    def first_reward_version(self) -> RewardVersion:
        """This, and the others by step, are for a run that is known to have a reward."""
        if self.reward_version is None:
            raise Refusal(f"“{self.name}” has no reward.")
        return self.reward_version

    @property
    def current_reward_version(self) -> RewardVersion:
        """The one that scored its latest step."""
        switch = self.last_switch
        return switch.reward_version if switch else self.first_reward_version

    @property
    def next_reward_version(self) -> RewardVersion:
        """The one that it will go on with."""
        switch = self.switches.filter(refusal="").last()
        return switch.reward_version if switch else self.first_reward_version

    @property
    def reward_to_carry_over(self) -> RewardVersion | None:
        """For a clone, an export or a fork."""
        return self.next_reward_version if self.reward_version_id else None

    def reward_version_at(self, step: int) -> RewardVersion:
        switch = self.switches.filter(from_step__lte=step).last()
        return switch.reward_version if switch else self.first_reward_version

    def pending_switches(self) -> models.QuerySet[RewardSwitch]:
        return self.switches.filter(from_step=None, refusal="")

    @property
    def has_ended(self) -> bool:
        return self.state in (RunState.STOPPED, RunState.SUCCEEDED, RunState.FAILED)

    @property
    def can_stop(self) -> bool:
        return self.state in (RunState.QUEUED, RunState.RUNNING, RunState.WAITING)

    @property
    def can_resume(self) -> bool:
        return self.state in (RunState.WAITING, RunState.STOPPED, RunState.FAILED)

    @property
    def can_pause(self) -> bool:
        is_live = self.state in (RunState.QUEUED, RunState.RUNNING)
        return is_live and not self.pausing_for and self.can_switch

    @property
    def can_switch(self) -> bool:
        return self.is_steered and self.step < self.definition["steps"]


class Attempt(models.Model):
    """One stretch of a run in one engine process, held under a lease."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField()
    worker = models.CharField(max_length=255)
    started_at = models.DateTimeField(auto_now_add=True)
    lease_expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    reason = models.TextField(blank=True)
    setup = models.JSONField(default=list, help_text="Pairs of a label and a value: device, sampler, packages.")
    events_read = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="attempt_number")]
        indexes = [models.Index(fields=["lease_expires_at"], condition=models.Q(ended_at=None), name="open_leases")]

    def __str__(self) -> str:
        return f"Attempt {self.number} at run {self.run_id}"


class DeviceLease(models.Model):
    """Exists while an attempt holds a device. The key is what stops two runs from sharing one."""

    device = models.CharField(max_length=255, primary_key=True)
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="devices")
    follower = models.ForeignKey("Follower", models.CASCADE, null=True, related_name="devices")

    def __str__(self) -> str:
        return self.device
