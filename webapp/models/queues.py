"""Queues, and the items in them."""

import secrets
from functools import cached_property

from django.conf import settings
from django.db import models
from django.urls import reverse

from rewards.criteria import Criterion
from webapp.models.versions import Named
from webapp.review.answers import Answers
from webapp.review.draws import Draw
from webapp.review.questions import Questions


class QueueKind(models.TextChoices):
    EXPERTS = "experts", "For experts"
    DIRECT = "direct", "Rated from the dashboard"
    IMPORTED = "imported", "Imported"


class Stream(models.TextChoices):
    """How an item came to be in its queue. Only the random audit may be used to estimate a score."""

    AUDIT = "audit", "Random audit"
    TARGETED = "targeted", "Targeted"
    MANUAL = "manual", "Chosen by a researcher"
    IMPORTED = "imported", "Imported"


def random_seed() -> int:
    return secrets.randbits(31)


class Queue(Named):
    kind = models.CharField(max_length=20, choices=QueueKind, default=QueueKind.EXPERTS)
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="queues")
    experts = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="queues")
    guidelines = models.TextField(blank=True, help_text="Markdown.")
    definition = models.JSONField(help_text="Its Questions, with their defaults filled in.")

    blind = models.BooleanField(default=True)
    overlap = models.PositiveSmallIntegerField(default=1, help_text="How many experts label each item.")
    repeat_share = models.FloatField(default=0, help_text="The share of an expert's items that come back, unmarked.")
    lease_minutes = models.PositiveIntegerField(default=15)

    budget = models.PositiveIntegerField(default=100, help_text="The most labels that its streams may ask for.")
    audit_share = models.FloatField(default=0.5, help_text="The random audit's share of the budget.")
    selectors = models.JSONField(default=list, help_text="The names of the targeted stream's selectors.")
    embedding_model = models.CharField(max_length=500, blank=True, help_text="For diversity. Empty does without.")
    seed = models.PositiveIntegerField(default=random_seed, help_text="Fixes the random audit's draws.")

    class Meta:
        ordering = ["-pk"]

    def get_absolute_url(self) -> str:
        return reverse("queue", args=[self.pk])

    @cached_property
    def questions(self) -> Questions:
        return Questions.model_validate(self.definition)


class Filling(models.Model):
    """How far a queue's streams have got. Whoever adds to them locks this row."""

    queue = models.OneToOneField(Queue, models.CASCADE, primary_key=True, related_name="filling")
    plan = models.JSONField(default=list, help_text="The random audit's Draws.")
    last_step = models.PositiveIntegerField(default=0, help_text="Of a run that ended early. 0 is as the run plans.")
    # Ids rather than steps, because a step that is done again has new groups.
    audit_reached = models.PositiveBigIntegerField(default=0, help_text="The last group that the audit has seen.")
    audited_to = models.PositiveBigIntegerField(default=0, help_text="The same, since its plan last changed.")
    targeted_to = models.PositiveBigIntegerField(default=0, help_text="The last group that the selectors have seen.")
    errand = models.ForeignKey("Errand", models.SET_NULL, null=True, related_name="+")
    embedding_error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Filling of queue {self.queue_id}"

    @property
    def draws(self) -> list[Draw]:
        return [Draw(**values) for values in self.plan]


class Item(models.Model):
    """What an expert is shown. It holds its own copy of the text, so that it is whole with or without a run."""

    queue = models.ForeignKey(Queue, models.PROTECT, related_name="items")
    fingerprint = models.CharField(max_length=64, help_text="Of its rollouts, or else its text. It is queued once.")
    created_at = models.DateTimeField(auto_now_add=True)

    prompt = models.JSONField()
    reference = models.TextField(null=True)  # noqa: DJ001 - an empty reference is not a missing one.
    criteria_definition = models.JSONField(default=list)
    rubric_guidelines = models.TextField(blank=True)
    rubric_version = models.ForeignKey("RubricVersion", models.PROTECT, null=True, related_name="+")
    group = models.ForeignKey("Group", models.PROTECT, null=True, related_name="items")
    turn = models.PositiveIntegerField(null=True, help_text="Where it is one turn of an episode: which, from 1.")

    stream = models.CharField(max_length=20, choices=Stream)
    probability = models.FloatField(
        null=True, help_text="Of an audit item: that of all its step's rollouts it is here."
    )
    selector = models.CharField(max_length=40, blank=True)
    why = models.TextField(blank=True, help_text="Why it was chosen, for researchers only.")
    gold = models.JSONField(null=True, help_text="Known Answers. Every expert gets a gold item, and is checked on it.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["queue", "fingerprint"], name="item_queued_once")]
        indexes = [models.Index(fields=["queue"], condition=models.Q(gold__isnull=False), name="gold_items")]

    def __str__(self) -> str:
        return f"Item {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("item", args=[self.queue_id, self.pk])

    @cached_property
    def criteria(self) -> tuple[Criterion, ...]:
        return tuple(map(Criterion.model_validate, self.criteria_definition))

    @property
    def gold_answers(self) -> Answers | None:
        return None if self.gold is None else Answers.model_validate(self.gold)


class Reply(models.Model):
    item = models.ForeignKey(Item, models.CASCADE, related_name="replies")
    position = models.PositiveIntegerField()
    text = models.TextField()
    rollout = models.ForeignKey("Rollout", models.PROTECT, null=True, related_name="replies")

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["item", "position"], name="reply_position")]

    def __str__(self) -> str:
        return f"Reply {self.position + 1} of item {self.item_id}"


class ItemEmbedding(models.Model):
    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="embedding")
    model = models.CharField(max_length=500)
    vector = models.BinaryField(help_text="As float32.")

    def __str__(self) -> str:
        return f"Embedding of item {self.item_id}"
