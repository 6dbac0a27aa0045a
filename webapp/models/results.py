"""What a run produces."""

from django.db import models
from django.urls import reverse

from rewards.types import Completion, Example
from webapp.models.copied import CopiedBoolean, CopiedInteger, CopiedText
from webapp.models.rewards import RewardVersion
from webapp.review.episodes import earlier_turns
from workers.rewritten import with_changes

_ORIGINS = {
    "stored": "A stored reply",
    "replayed": "Replayed from an earlier step",
    "exploring": "Sampled in the exploring mode",
    "continued": "Continued from an earlier reply's beginning",
    "copy": "A copy",
}


class Split(models.TextChoices):
    TRAIN = "train", "Training"
    HELD_OUT = "held_out", "Held-out"


class StepMetrics(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="metrics")
    step = models.PositiveIntegerField()
    sequence = models.PositiveBigIntegerField(help_text="The run's sequence when this arrived; pages resume from it.")
    seconds = models.FloatField()
    values = models.JSONField()

    class Meta:
        ordering = ["step"]
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="one_metrics_row_a_step")]
        indexes = [models.Index(fields=["run", "sequence"])]

    def __str__(self) -> str:
        return f"Step {self.step} of run {self.run_id}"


class HeldOutScore(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="held_out_scores")
    step = models.PositiveIntegerField()
    seconds = models.FloatField()
    examples = models.PositiveIntegerField()
    unscored = models.PositiveIntegerField()
    reward = models.FloatField(null=True)
    terms = models.JSONField()
    hidden_accuracy = models.FloatField(null=True, help_text="The share that the hidden references say are right.")
    reward_version = models.ForeignKey(
        RewardVersion, models.PROTECT, null=True, related_name="+", help_text="Empty is the run's first."
    )

    class Meta:
        ordering = ["step"]
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="one_held_out_score_a_step")]

    def __str__(self) -> str:
        return f"Held-out score at step {self.step} of run {self.run_id}"

    @property
    def scored_by(self) -> RewardVersion:
        return self.reward_version or self.run.first_reward_version


class Checkpoint(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="checkpoints")
    step = models.PositiveIntegerField()
    size_bytes = models.PositiveBigIntegerField()
    pinned = models.BooleanField(default=False, help_text="It is kept, however many come after it.")
    best = models.BooleanField(default=False, help_text="No other that the same reward scored did better held out.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["step"]
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="one_checkpoint_a_step")]

    def __str__(self) -> str:
        return f"Checkpoint at step {self.step} of run {self.run_id}"


class Group(models.Model):
    """One prompt's rollouts, always stored whole."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="groups")
    step = models.PositiveIntegerField()
    split = models.CharField(max_length=20, choices=Split)
    example_index = models.PositiveIntegerField()
    prompt = models.JSONField()
    prompt_text = models.TextField(help_text="The messages' text, for searching.")
    reference = models.TextField(null=True)  # noqa: DJ001 - an empty reference is not a missing one.
    changes = models.JSONField(
        null=True, help_text="What the curriculum changed of its example's criteria and columns."
    )
    tied = models.BooleanField()
    kept_because = models.CharField(max_length=40)
    kept_probability = models.FloatField()
    superseded = models.BooleanField(default=False, help_text="Its step was done again after an interruption.")
    reward_version = models.ForeignKey(
        RewardVersion, models.PROTECT, null=True, related_name="+", help_text="Empty is the run's first."
    )

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["run", "split", "step"]),
            models.Index(fields=["run", "id"], condition=models.Q(superseded=True), name="superseded_groups"),
        ]

    def __str__(self) -> str:
        return f"Group at step {self.step} of run {self.run_id}"

    def get_absolute_url(self) -> str:
        return reverse("group", args=[self.run_id, self.pk])

    @property
    def scored_by(self) -> RewardVersion:
        return self.reward_version or self.run.first_reward_version

    def example(self) -> Example:
        """Its row of the dataset, as rewards read it: with whatever the curriculum made of it."""
        return with_changes(self.run.examples(self.split)[self.example_index], self.prompt, self.changes or {})


def _browsing_index(name: str, *first: str, only: models.Q | None = None) -> models.Index:
    """In one of the rollout browser's orders. It ends with all that is filtered by, so that no row need be read."""
    order = ["group_run_id", *first, "-group_step", "-group", "position"]
    filtered = ["reward", "advantage", "truncated", "group_tied", "group_split", "token_count", "id"]
    rest = [field for field in filtered if field not in order and f"-{field}" not in order]
    return models.Index(fields=order + rest, condition=only, name=name)


class Rollout(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="rollouts")
    position = models.PositiveIntegerField()
    text = models.TextField()
    turns = models.JSONField(default=list, help_text="Only where there was more than one.")
    token_count = models.PositiveIntegerField()
    truncated = models.BooleanField()
    reward = models.FloatField(null=True, help_text="Empty if unscored.")
    terms = models.JSONField(help_text="A list, in the reward's order, of name, value, explanation and extracted.")
    error = models.TextField(blank=True)
    advantage = models.FloatField(null=True)
    excluded = models.TextField(blank=True)
    hidden_score = models.FloatField(null=True, help_text="Against the hidden reference. It never reaches training.")
    weight_version = models.PositiveIntegerField(
        null=True, help_text="Steps that had trained the weights that wrote it."
    )
    origin = models.CharField(max_length=20, null=True, help_text="Empty unless a method added it.")  # noqa: DJ001
    group_run_id = CopiedInteger(null=True)
    group_step = CopiedInteger(null=True)
    group_split = CopiedText(null=True)
    group_tied = CopiedBoolean(null=True)

    class Meta:
        ordering = ["position"]
        indexes = [
            _browsing_index("newest_rollouts"),
            _browsing_index("best_rollouts", "-reward"),
            _browsing_index("worst_rollouts", "reward"),
            _browsing_index("longest_rollouts", "-token_count"),
            _browsing_index("truncated_rollouts", only=models.Q(truncated=True)),
            _browsing_index("unscored_rollouts", only=models.Q(reward=None)),
            _browsing_index("held_out_rollouts", only=models.Q(group_split="held_out")),
        ]

    def __str__(self) -> str:
        return f"Rollout {self.position + 1} of group {self.group_id}"

    @property
    def completion(self) -> Completion:
        episode_return = self.turns[-1].get("episode_return") if self.turns else None
        earlier = earlier_turns(self.turns)
        return Completion(self.text, self.token_count, self.truncated, episode_return=episode_return, earlier=earlier)

    @property
    def origin_in_words(self) -> str:
        return _ORIGINS.get(self.origin or "", "")

    @property
    def steps_behind(self) -> int:
        """The updates that came between its sampling and the step that trained on it."""
        if self.weight_version is None or self.group_step is None or self.group_split != Split.TRAIN:
            return 0
        return max(int(self.group_step) - 1 - self.weight_version, 0)

    @property
    def standing(self) -> str:
        """Whether training moved the model towards this rollout ("above"), away from it ("below"), or neither."""
        if self.excluded or not self.advantage:
            return ""
        return "above" if self.advantage > 0 else "below"
