"""Summaries of a run's steps, so that a chart of any length is drawn from about a hundred rows."""

from django.db import models


class ChartSummary(models.Model):
    """The `width` steps that end at `last_step`, stored once a later step is. It can always be worked out again."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="chart_summaries", db_index=False)
    width = models.PositiveIntegerField()
    last_step = models.PositiveIntegerField()
    spreads = models.JSONField(help_text="A Spread for each metric and held-out score.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "width", "last_step"], name="one_summary_a_stretch")]

    def __str__(self) -> str:
        return f"{self.width} steps up to step {self.last_step} of run {self.run_id}"
