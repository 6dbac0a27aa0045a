from django.db import models

from webapp.models.versions import Authored


class Export(Authored):
    run = models.ForeignKey("Run", models.PROTECT, related_name="exports")
    step = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Export of run {self.run_id} at step {self.step}"
