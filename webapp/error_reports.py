"""The traceback page that GRADELOOP_DEBUG shows. It prints settings and local variables, which hold secrets."""

from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.views.debug import ExceptionReporter

from rewards.redaction import redact


class RedactedReporter(ExceptionReporter):
    def get_traceback_html(self) -> SafeString:
        """The plain form, since the usual page needs inline scripts and would spell secrets in its own ways."""
        return format_html("<!doctype html><title>Traceback</title><pre>{}</pre>", self.get_traceback_text())

    def get_traceback_text(self) -> Any:
        return redact(super().get_traceback_text())
