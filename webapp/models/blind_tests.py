from django.db import models
from django.urls import reverse

from webapp.models.versions import Authored


class BlindTest(Authored):
    """Experts choose between two models' answers. An item's first reply is the first model's.

    Its items hold their own copies of the answers, so it outlives the checkpoints and traces that they came from.
    """

    queue = models.OneToOneField("Queue", models.PROTECT, related_name="blind_test")
    first = models.CharField(max_length=40, db_index=True, help_text="The key of its answer set.")
    second = models.CharField(max_length=40)
    first_label = models.TextField()
    second_label = models.TextField()
    paired = models.PositiveIntegerField(help_text="How many examples both models answered.")
    identical = models.PositiveIntegerField(help_text="Of those, how many they answered in the same words.")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.queue)

    def get_absolute_url(self) -> str:
        return f"{reverse('compare_evaluations', query={'first': self.first, 'second': self.second})}#blind-tests"
