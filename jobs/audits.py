"""Brings audits up to date as labels arrive. It has a thread of its own, so a long check holds nothing up."""

import logging
import threading

from django.db import close_old_connections
from django.db.models import F

from jobs.pacing import Pace
from webapp.actions.alerts import check_due_audits
from webapp.models import Audit
from webapp.queries.probes import Probe

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 0.5
# Busy experts would otherwise keep it checking a long run without a break.
_SHARE_OF_TIME = 0.1


def check_audits_until(shutting_down: threading.Event) -> None:
    pace, due = Pace(_SHARE_OF_TIME), Probe(Audit.objects.filter(requested__gt=F("checked")))
    while not shutting_down.wait(_EVERY_SECONDS):
        try:
            if pace.is_due:
                with pace.turn():
                    if any(due.look()):
                        check_due_audits()
        except Exception:
            logger.exception("Could not look for audits to check. Trying again.")
            close_old_connections()
