from django.db import models


class RunTag(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="tags")
    name = models.CharField(max_length=40, db_index=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="tag_once_a_run")]

    def __str__(self) -> str:
        return self.name
