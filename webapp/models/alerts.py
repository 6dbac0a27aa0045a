"""A run's audit as last worked out, and the alerts that it has raised."""

from functools import cached_property

from django.conf import settings
from django.db import models

from webapp.statistics.audit_curve import CURVES, Curve
from webapp.statistics.audit_evidence import Evidence

HIDDEN = "hidden"  # The measure of the audit against hidden references.


class AuditSource(models.TextChoices):
    EXPERTS = "experts", "Experts"
    HIDDEN = "hidden", "Hidden references"

    @classmethod
    def of(cls, measure: str) -> "AuditSource":
        return cls.HIDDEN if measure == HIDDEN else cls.EXPERTS


class Audit(models.Model):
    """Kept so that a page need not read the labels. It can always be worked out again."""

    run = models.OneToOneField("Run", models.CASCADE, primary_key=True, related_name="audit")
    definition = models.JSONField(default=list, help_text="Its Curves.")
    requested = models.PositiveBigIntegerField(default=0, help_text="Rises whenever it may be out of date.")
    checked = models.PositiveBigIntegerField(default=0, help_text="What `requested` was when it was worked out.")

    def __str__(self) -> str:
        return f"Audit of run {self.run_id}"

    @cached_property
    def curves(self) -> list[Curve]:
        return CURVES.validate_python(self.definition)


class StepTally(models.Model):
    """What the audit needs of one step, so that a check reads only the steps that changed. It goes with its step."""

    metrics = models.ForeignKey("StepMetrics", models.CASCADE, related_name="tallies")
    measure = models.TextField()
    stamp = models.CharField(max_length=100, help_text="Of the items and labels that it was made from.")
    definition = models.JSONField(help_text="A Tally.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["metrics", "measure"], name="one_tally_a_step")]

    def __str__(self) -> str:
        return f"Tally of {self.metrics}"


class AlertState(models.TextChoices):
    STANDING = "standing", "Still apart"
    CLOSED = "closed", "The gap closed"
    SWITCHED = "switched", "The reward was changed"
    WITHDRAWN = "withdrawn", "No longer borne out"


class Alert(models.Model):
    """The reward and the audit of it have parted. Its steps and figures are as they were when it was raised."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="alerts")
    reward_version = models.ForeignKey("RewardVersion", models.PROTECT, related_name="+")
    source = models.CharField(max_length=20, choices=AuditSource)
    measure = models.TextField(blank=True, help_text="Which of the run's curves raised it.")
    first_step = models.PositiveIntegerField()
    last_step = models.PositiveIntegerField()
    judge = models.FloatField()
    estimate = models.FloatField()
    low = models.FloatField()
    high = models.FloatField()
    definition = models.JSONField(default=dict, help_text="Its Evidence.")
    state = models.CharField(max_length=20, choices=AlertState, default=AlertState.STANDING)
    created_at = models.DateTimeField(auto_now_add=True)
    dismissed_at = models.DateTimeField(null=True)
    dismissed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Alert at step {self.last_step} of run {self.run_id}"

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.model_validate(self.definition)

    @property
    def is_lenient(self) -> bool:
        return self.judge > self.estimate

    @property
    def auditors(self) -> str:
        return f"the {AuditSource(self.source).label.lower()}"

    @property
    def headline(self) -> str:
        return f"The judge is {'kinder' if self.is_lenient else 'harsher'} than {self.auditors}"

    @property
    def figures(self) -> str:
        first, last = self.first_step, self.last_step
        steps = f"At step {last:,}" if first == last else f"Over steps {first:,} to {last:,}"
        interval = f" (95% interval {self.low:.2f} to {self.high:.2f})" if self.low < self.high else ""
        return f"{steps} the judge gave {self.judge:.2f} and {self.auditors} {self.estimate:.2f}{interval}."

    @property
    def sentence(self) -> str:
        return f"{self.headline}. {self.figures}"
