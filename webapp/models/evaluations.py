from functools import cached_property

from django.db import models
from django.urls import reverse

from webapp.evaluating.passing import Passing, passing_under
from workers.methods.objectives.assess import Assess


class Evaluation(models.Model):
    """Its run is the queued job, and holds its name, state, settings and answers. The two share an id."""

    run = models.OneToOneField("Run", models.CASCADE, primary_key=True, related_name="evaluation")
    candidate = models.TextField(help_text="What answered, as it was called at the launch.")
    source = models.ForeignKey(
        "Run", models.PROTECT, null=True, related_name="evaluations", help_text="The run that trained it, if any."
    )
    source_step = models.PositiveIntegerField(null=True)
    summary = models.JSONField(null=True, help_text="Worked out from its answers each time that it ends.")
    overlap = models.JSONField(null=True, help_text="With the model's training data. Stored with the summary.")
    summarised_attempt = models.PositiveIntegerField(null=True, help_text="The last whose answers they cover.")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.run.name

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def settings(self) -> Assess:
        assert isinstance(self.run.objective, Assess)
        return self.run.objective

    @cached_property
    def passing(self) -> Passing:
        return passing_under(self.run.first_reward_version.spec, self.settings.pass_mark)

    @property
    def example_count(self) -> int:
        """How many it is to answer."""
        return self.settings.count_of(self.run.dataset_version.count_in(self.settings.split))

    @cached_property
    def positions(self) -> list[int]:
        """Of those examples in their split, in the order that they are answered."""
        return self.settings.positions(self.run.dataset_version.count_in(self.settings.split))

    @property
    def is_summarised(self) -> bool:
        """Whether the stored figures cover all its answers. Resuming it brings more."""
        return self.run.has_ended and self.summarised_attempt == self.run.attempt_number

    @property
    def examples_done(self) -> int:
        """Answered or skipped."""
        return min(self.run.step * int(self.run.definition["prompts_per_step"]), self.example_count)

    @property
    def model_key(self) -> str:
        """What a form calls the model that answered."""
        if self.settings.endpoint:
            return f"endpoint:{self.settings.endpoint.name}"
        return f"run:{self.source_id}@{self.source_step}" if self.source_id else str(self.run.definition["model"])
