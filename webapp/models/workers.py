from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from django.db import models

from webapp.models.runs import Attempt, Run

# A MIG slice cannot train with any other device, so it is not a GPU like the rest.
DeviceKind = Literal["gpu", "mig", "cpu"]


@dataclass(frozen=True)
class DeviceReport:
    name: str  # The same from every worker that can see it.
    label: str
    kind: DeviceKind
    memory_bytes: int | None = None
    free_bytes: int | None = None
    filled: bool = False  # By something that holds no lease on it.


class Worker(models.Model):
    """A process that trains, as it last reported itself."""

    name = models.CharField(max_length=255, primary_key=True)
    host = models.CharField(max_length=255)
    address = models.CharField(max_length=255, blank=True, help_text="By which other hosts reach it, if they can.")
    reported = models.JSONField(default=list, help_text="A DeviceReport for each device, the most preferred first.")
    only_run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", help_text="For `gradeloop train`.")
    leaving = models.BooleanField(default=False, help_text="It is shutting down, and takes nothing new.")
    heard_at = models.DateTimeField()
    silent_from = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @cached_property
    def devices(self) -> list[DeviceReport]:
        return [DeviceReport(**device) for device in self.reported]


class Follower(models.Model):
    """A further worker's node in an attempt. It has a lease of its own, and keeps its devices until its ranks end."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="followers")
    number = models.PositiveIntegerField(help_text="From 1. The attempt's own worker has node 0.")
    worker = models.CharField(max_length=255)
    address = models.CharField(max_length=255, help_text="Of node 0.")
    port = models.PositiveIntegerField()
    lease_expires_at = models.DateTimeField()
    started = models.BooleanField(default=False)
    leaving = models.BooleanField(default=False, help_text="Its worker is shutting down, and asks for a checkpoint.")
    ended = models.BooleanField(default=False)
    fault = models.TextField(blank=True)
    out_of_memory = models.BooleanField(default=False)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["attempt", "number"], name="follower_number")]
        indexes = [models.Index(fields=["worker"], condition=models.Q(ended=False), name="open_followers")]

    def __str__(self) -> str:
        return f"Node {self.number}, on {self.worker},"

    @property
    def log_path(self) -> Path:
        return self.attempt.run.folder.attempt_path(self.attempt.number) / f"node-{self.number}.log"
