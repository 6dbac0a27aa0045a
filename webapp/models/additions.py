"""What a model has added to a run, and what experts made of it."""

from functools import cached_property

from django.conf import settings
from django.db import models

from rewards.additions import Content


class AdditionStatus(models.TextChoices):
    IN_USE = "in_use", "In use"
    WAITING = "waiting", "Waiting"
    APPROVED = "approved", "Approved"
    REJECTED = "rejected", "Rejected"


class Addition(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="additions")
    key = models.CharField(max_length=32, help_text="Of its example and content. The engine knows it by this.")
    example_index = models.PositiveIntegerField()
    version = models.PositiveIntegerField(help_text="From 1, for each example.")
    step = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    definition = models.JSONField(help_text="Its Content.")
    held = models.BooleanField(help_text="It has no effect unless it is approved.")
    superseded = models.BooleanField(default=False, help_text="Its step was done again, and did not make it again.")

    approved = models.BooleanField(null=True, help_text="Empty until someone decides.")
    decided_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    unsent = models.BooleanField(default=False, help_text="The decision is not yet among the run's commands.")
    from_step = models.PositiveIntegerField(null=True, help_text="The first step that heeded the decision.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="addition_stored_once")]
        indexes = [
            models.Index(fields=["run", "example_index"], name="additions_of_an_example"),
            models.Index(fields=["run"], condition=models.Q(unsent=True), name="unsent_decisions"),
        ]

    def __str__(self) -> str:
        return f"Addition {self.version} to example {self.example_index + 1} of run {self.run_id}"

    @cached_property
    def content(self) -> Content:
        return Content.model_validate(self.definition)

    @property
    def status(self) -> AdditionStatus:
        if self.approved is None:
            return AdditionStatus.WAITING if self.held else AdditionStatus.IN_USE
        return AdditionStatus.APPROVED if self.approved else AdditionStatus.REJECTED

    @property
    def counts(self) -> bool:
        return self.status in (AdditionStatus.IN_USE, AdditionStatus.APPROVED)


class Approver(models.Model):
    """An expert who may decide on a run's additions, beside the experts of its queues."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="approvers")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "user"], name="approver_named_once")]

    def __str__(self) -> str:
        return f"User {self.user_id} approves for run {self.run_id}"
