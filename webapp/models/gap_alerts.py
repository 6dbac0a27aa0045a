from django.db import models


class GapAlerts(models.Manager["GapAlert"]):
    def standing(self) -> "GapAlert | None":
        return self.filter(recovered_step=None).first()


class GapAlert(models.Model):
    """The sampler and the trainer have come to disagree. Its figures are as they were when it was raised."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="gap_alerts")
    step = models.PositiveIntegerField()
    gap = models.FloatField()
    grown_from = models.FloatField(null=True, help_text="Null if it was large from the start.")
    lags = models.BooleanField(help_text="Whether the run samples a step behind its training.")
    recovered_step = models.PositiveIntegerField(null=True)

    objects = GapAlerts()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["run"], condition=models.Q(recovered_step=None), name="one_standing_gap_alert"
            )
        ]

    def __str__(self) -> str:
        return f"Sampler gap at step {self.step} of run {self.run_id}"

    @property
    def headline(self) -> str:
        return "The sampler gap is large" if self.grown_from is None else "The sampler gap has grown"

    @property
    def figures(self) -> str:
        since = "" if self.grown_from is None else f", up from {self.grown_from:.3f} at the start"
        differed = "the sampler's log-probabilities differed from the trainer's"
        return f"By step {self.step:,} {differed} by {self.gap:.3f} a token{since}."

    @property
    def advice(self) -> str:
        if self.lags:
            return (
                "The model may be changing too fast to learn from rollouts that are a step old. "
                "Clone the run with a lower learning rate, or with “Overlap” set to scoring."
            )
        return (
            "vLLM may be missing new weights, or computing the model differently. Stop and resume to start it afresh. "
            "If the gap returns, clone the run with a lower learning rate, or with the sampler set to transformers."
        )

    @property
    def sentence(self) -> str:
        return f"{self.headline}. {self.figures} {self.advice}"
