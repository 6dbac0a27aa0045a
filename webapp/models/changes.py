from typing import Any, NoReturn

from django.conf import settings
from django.db import models
from django.utils import timezone


class Via(models.TextChoices):
    PAGE = "page", "Page"
    API = "api", "API"
    COMMAND_LINE = "command_line", "Command line"


def _refuse() -> NoReturn:
    raise TypeError("The audit log is append-only.")


class _AppendOnly(models.QuerySet["Change"]):
    def update(self, **_: Any) -> NoReturn:
        _refuse()

    def delete(self) -> NoReturn:
        _refuse()


class Change(models.Model):
    """A line of the audit log. It names its subject in words, so that it outlives it."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="None if nobody was signed in."
    )
    via = models.CharField(max_length=20, choices=Via)
    address = models.CharField(max_length=45, blank=True)
    action = models.CharField(max_length=100, db_index=True)
    subject = models.CharField(max_length=300, blank=True)
    link = models.CharField(max_length=300, blank=True)
    details = models.JSONField(default=dict)

    objects = _AppendOnly.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.action}: {self.subject}" if self.subject else self.action

    def save(self, *args: Any, **options: Any) -> None:
        if not self._state.adding:
            _refuse()
        super().save(*args, **options)

    def delete(self, *_: Any, **__: Any) -> NoReturn:
        _refuse()

    @property
    def told_details(self) -> list[str]:
        return [
            f"{name}: {_told(value['before'])} → {_told(value['after'])}"
            if isinstance(value, dict)
            else f"{name}: {_told(value)}"
            for name, value in sorted(self.details.items())
        ]


def _told(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value in (None, "") else str(value)
