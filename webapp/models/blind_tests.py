from django.db import models

from webapp.models.versions import Authored


class BlindTest(Authored):
    """Experts choose between two evaluations' answers. An item's first reply is the first evaluation's."""

    queue = models.OneToOneField("Queue", models.PROTECT, related_name="blind_test")
    first = models.ForeignKey("Evaluation", models.PROTECT, related_name="+")
    second = models.ForeignKey("Evaluation", models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return str(self.queue)
